"""Work that needs both the client and the formats, and belongs to no one tool.

`dump` and `load` move topics through the file that `dump_file` defines, and `offset_translation`
moves groups with them. `placement` finds the partition count that records came from.
"""
