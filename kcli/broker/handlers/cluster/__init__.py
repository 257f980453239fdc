"""The APIs about the cluster itself and its nodes."""
