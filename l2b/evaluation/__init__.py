"""Counts, bookings and rules in; states and decisions out."""
