"""Transactions (KIP-98): their coordinator, and what the leaders of their partitions do for it."""
