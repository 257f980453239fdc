"""What is done to consumer groups from outside: measuring their lag, and resetting offsets.

`resets` plans a reset, and `reset_runs` carries it out. `history` keeps the offsets that it
replaced, and `undo` chooses among those.
"""
