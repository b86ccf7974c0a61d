"""What L2B tells clients and ops, and when."""
