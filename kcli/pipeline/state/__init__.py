"""What outlasts a run: the checkpoint, dead letters, and which batches a topic has."""
