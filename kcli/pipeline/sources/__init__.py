"""Topics as DataFrames: schemas, decoding and the conversion of values."""
