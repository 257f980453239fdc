"""What every tool is built on: flags, checks, signals and exit statuses."""
