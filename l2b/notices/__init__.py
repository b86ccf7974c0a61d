"""What L2B announces, and in what words. `webhooks` does the sending."""

from l2b.notices import contracts, meters, transitions, watchdog  # noqa: F401
from l2b.notices.ops import tell_ops

__all__ = ["tell_ops"]
