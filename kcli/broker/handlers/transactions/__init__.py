"""The APIs of idempotent and transactional producers (KIP-98)."""
