"""A consumer's membership of its group, under either protocol."""
