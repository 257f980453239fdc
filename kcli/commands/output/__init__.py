"""What tools print: Kafka's columns, tables, JSON and progress, and the streams they go to."""
