"""The tools for groups, their lag and their offsets."""
