"""Logins and the portal."""
