"""This site's OpenAPI document. It is public, so it holds no upstream's details and no expression."""
