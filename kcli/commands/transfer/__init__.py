"""The tools that move whole topics: copy, dump and load."""
