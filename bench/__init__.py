"""Races Millrace against Flink on the same jobs, data and servers. docs/performance.md has the method."""
