"""SQL in which each topic is a table, on DuckDB or on Spark."""
