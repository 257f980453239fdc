"""Record batches: their envelope, compression, records and validation (KIP-98)."""
