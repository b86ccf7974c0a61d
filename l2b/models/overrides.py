"""What ops override."""
