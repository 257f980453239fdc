"""The files of a partition's log, as `kafka-dump-log` shows them."""
