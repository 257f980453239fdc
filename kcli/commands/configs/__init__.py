"""kafka-configs: settings, quotas and credentials."""
