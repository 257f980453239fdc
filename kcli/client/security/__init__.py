"""TLS and SASL for a client's connections. Each is imported only if `security.protocol` asks."""
