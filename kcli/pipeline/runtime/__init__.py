"""Running a pipeline: its batches, watermarks, limits and progress."""
