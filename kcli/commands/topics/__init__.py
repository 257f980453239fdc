"""The tools for topics, their partitions and their logs."""
