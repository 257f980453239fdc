"""A module for each API. Written by `make generate` from Kafka's specs."""
