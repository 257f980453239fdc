"""One partition's log: validation, appends and reads, flushing, recovery and retention."""
