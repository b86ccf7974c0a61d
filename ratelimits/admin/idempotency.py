"""The admin's pages for idempotency."""
