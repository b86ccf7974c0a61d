"""What the gateway would make of a saved call. It calls nothing and stores nothing."""
