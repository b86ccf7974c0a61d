"""Lasting totals."""
