"""What tools print: Kafka's columns, tables, JSON and progress."""
