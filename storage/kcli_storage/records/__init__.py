"""Record batches: their envelope, compression, records and markers (KIP-98)."""
