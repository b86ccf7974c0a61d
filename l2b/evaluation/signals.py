"""Both are sent inside the evaluation's transaction, so what a receiver writes commits with it."""

from django.dispatch import Signal

# With `review`, whose steps have just been stored.
reviewed = Signal()

# With `accounts` and `meters`, both by account id, and `now`.
meters_recorded = Signal()
