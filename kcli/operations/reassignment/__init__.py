"""Moving partitions between brokers (KIP-455).

`placement` proposes a plan, `moves` checks and runs it, and `throttles` slows it down.
"""
