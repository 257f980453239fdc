"""The APIs that show and change settings and quotas."""
