"""Security, logs and metrics."""
