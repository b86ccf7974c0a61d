"""The /v1 family: REST, with failures in the HTTP status."""
