"""Counts, on their way from a worker's memory to Redis and PostgreSQL."""
