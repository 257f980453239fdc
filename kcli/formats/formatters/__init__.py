"""Records to text, as Kafka's message formatters print them."""
