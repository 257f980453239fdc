"""The APIs that create, describe and move topics and their partitions."""
