"""The APIs that write, read and look into partitions' logs."""
