"""The runtime on which every coordinator keeps its state in a compacted internal topic."""
