"""A call that waits for a supplier holds only its thread."""

from django.db import connections


def release_database() -> None:
    """A supplier may take minutes, and the pool is small."""
    for connection in connections.all(initialized_only=True):
        if connection.connection is not None and not connection.in_atomic_block:
            connection.close()
