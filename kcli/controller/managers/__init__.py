"""A manager for each part of the metadata image, which decides what records change it."""
