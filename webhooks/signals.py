from django.dispatch import Signal

# With `channel`, after L2B has given up on it. Sent from a thread of its own, so a receiver may be slow.
channel_disabled = Signal()
