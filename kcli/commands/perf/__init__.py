"""The perf-test and verifiable tools."""
