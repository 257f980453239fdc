"""Text to records: lines, JSON and tables."""
