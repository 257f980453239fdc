"""A node's data directories: identity, checkpoints, and opening their logs."""
