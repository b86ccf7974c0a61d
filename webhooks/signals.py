from django.dispatch import Signal

# With `channel`, after L2B has given up on it. Sent from a sender's thread, so a receiver may be slow.
channel_disabled = Signal()
