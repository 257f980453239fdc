"""Records as a client encodes, decodes and reports them."""
