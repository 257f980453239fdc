"""Which cluster a tool means, and with which credentials."""
