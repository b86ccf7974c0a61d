"""The test supplier. An optional app."""
