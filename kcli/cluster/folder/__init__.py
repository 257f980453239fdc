"""A cluster's folder: its nodes' files, its manifest, and what a move does to them."""
