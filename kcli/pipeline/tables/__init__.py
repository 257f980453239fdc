"""Topics as tables, and the rows that enter and leave a query's result."""
