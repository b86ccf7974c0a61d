"""The sandbox and the OpenAPI schema."""
