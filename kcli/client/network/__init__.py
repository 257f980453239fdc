"""How a client reaches brokers: connections, metadata, routing and retries."""
