"""Endpoints for the operator's own systems. No partner's key opens them."""
