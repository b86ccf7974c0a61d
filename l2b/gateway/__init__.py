"""Routes stored in the database, forwarded to an existing API. An optional app."""
