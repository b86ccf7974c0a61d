"""Answering a call with an earlier response."""
