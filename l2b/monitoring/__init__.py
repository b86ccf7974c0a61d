"""Request ids, logs, metrics and health checks."""
