"""The offsets that groups commit, alone or in a transaction."""
