"""The tools that run and inspect nodes and clusters."""
