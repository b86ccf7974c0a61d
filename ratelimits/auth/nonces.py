"""Using a signed call's nonce once."""

import hashlib
import math
import threading
from collections import OrderedDict

from ratelimits.limits.meters import Nonce, replayed

CLOCK_SKEW_SECONDS = 30  # a worker whose clock is behind accepts a timestamp for longer
REMEMBERED_PER_WORKER = 100_000


class RecentNonces:
    """The latest that this worker has seen, which is all there is to go on while Redis is down."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._until: OrderedDict[str, float] = OrderedDict()
        self._lock = threading.Lock()

    def spend(self, nonce: str, now: float, until: float) -> bool:
        with self._lock:
            if self._until.get(nonce, 0) > now:
                return False
            self._until[nonce] = until
            if len(self._until) > self._size:
                self._until.popitem(last=False)
        return True


recent = RecentNonces(REMEMBERED_PER_WORKER)


def spend(nonce: str, key_id: int, now: float, valid_until: float) -> Nonce:
    """Spend it in this worker. Charging the call with what this returns spends it in all."""
    digest = hashlib.blake2b(f"{key_id}:{nonce}".encode(), digest_size=16).hexdigest()
    if not recent.spend(digest, now, valid_until):
        raise replayed()
    return Nonce(digest, math.ceil(valid_until - now) + CLOCK_SKEW_SECONDS)
