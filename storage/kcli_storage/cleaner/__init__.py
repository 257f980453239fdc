"""Compaction: keeping the last record of each key."""
