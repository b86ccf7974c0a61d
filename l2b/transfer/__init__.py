"""Configuration and data, in and out of files."""
