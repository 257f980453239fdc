"""Topics to a file and back.

`dump` and `load` move topics through the file that `dump_file` defines, and `offset_translation`
moves groups with them. `key_placement` finds the partition count that records came from.
"""
