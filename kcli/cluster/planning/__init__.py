"""What a start will change in a cluster's files. Nothing here changes anything."""
