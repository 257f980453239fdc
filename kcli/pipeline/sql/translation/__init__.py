"""From Spark's SQL to DuckDB's, with Spark's types and column names.

This is an allow-list. sqlglot parses, and each node, function and pair of types is either known
to mean the same or raises `Untranslatable`. Where that depends on a value, the SQL raises an error
for the values in doubt. Either way, the query then goes to Spark.
"""
