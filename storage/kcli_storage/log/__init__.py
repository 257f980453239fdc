"""One partition's log: segments, indexes, slices, flushing, recovery and retention."""
