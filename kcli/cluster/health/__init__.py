"""What a cluster's nodes are doing, and whether clients can use them."""
