"""Watermarks, and which rows are late."""
