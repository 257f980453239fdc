"""What every tool is built on: flags, checks, streams, signals and exit statuses."""
