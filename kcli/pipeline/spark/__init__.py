"""Spark itself: its start, its plans and its file systems."""
