"""One segment of a log: its file, indexes and summary, and the slices that are read from it."""
