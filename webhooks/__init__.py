"""Telling a client something. It carries events, and knows nothing of ratios."""
