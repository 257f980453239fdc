"""Where the replicas of a partition go, which are in sync, and which one leads."""
