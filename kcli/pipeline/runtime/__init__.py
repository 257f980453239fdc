"""Running a pipeline: batches, its checkpoint, its progress and its dead letters."""
