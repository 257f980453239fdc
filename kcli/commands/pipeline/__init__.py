"""The tools for pipelines and SQL."""
