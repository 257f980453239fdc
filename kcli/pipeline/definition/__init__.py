"""A pipeline as its file or its program describes it."""
