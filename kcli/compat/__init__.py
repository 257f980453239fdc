"""What lets Kafka's tutorials work: `kcli home` and its server scripts."""
