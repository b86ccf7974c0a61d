"""Partners' requests to ops."""
