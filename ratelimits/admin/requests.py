"""The admin's pages for requests."""
