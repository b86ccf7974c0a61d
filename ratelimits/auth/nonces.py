"""Using a signed call's nonce once. It is spent in the script that charges the meters, at no round trip."""

import copy
import hashlib
import math
import threading
from collections import OrderedDict

from ratelimits.auth.callers import Caller
from ratelimits.errors import Error, Refusal
from ratelimits.limits.meters import ADMIT
from ratelimits.limits.meters import Admission
from ratelimits.limits.meters import Meter
from ratelimits.core.redis import Command
from ratelimits.core.redis import Script

REPLAYED = -1
CLOCK_SKEW_SECONDS = 30  # a worker whose clock is behind accepts a timestamp for longer
REMEMBERED_PER_WORKER = 100_000
MAX_UNPAID = 100_000  # of an account's refused calls, and of its unmetered ones, in ten minutes

# admit_once.lua, with admit.lua as its function `admit`.
ADMIT_ONCE = Script(
    b"local function admit()\n%b\nend\n%b" % (ADMIT.source, Script.load("ratelimits", "admit_once").source)
)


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


class SignedCallMeter(Meter):
    """A key's meter for one signed call. The first charge also spends the nonce."""

    def __init__(self, meter: Meter, nonce: str, seconds: int) -> None:
        vars(self).update(vars(meter))
        self._nonce = nonce
        self._seconds = seconds
        self._is_first = True

    def charge(self, *, request: bool, search: bool, capped: bool = True) -> Command:
        command = super().charge(request=request, search=search, capped=capped)
        if not self._is_first:
            return command
        self._is_first = False
        _, _, _, meters, *arguments = command
        keys = [str(meters), self._nonce, self.keys.nonce("unpaid")]
        return ADMIT_ONCE(keys, *arguments, self._seconds, MAX_UNPAID)

    def refusal(self, admission: Admission) -> Refusal:
        return _replayed() if admission.verdict == REPLAYED else super().refusal(admission)


def spending(nonce: str, caller: Caller, now: float, valid_until: float) -> Caller:
    """The caller, for the one call that carries this nonce."""
    digest = hashlib.blake2b(f"{caller.key_id}:{nonce}".encode(), digest_size=16).hexdigest()
    if not recent.spend(digest, now, valid_until):
        raise _replayed()
    seconds = math.ceil(valid_until - now) + CLOCK_SKEW_SECONDS
    meter = SignedCallMeter(caller.meter, caller.redis_keys.nonce(digest), seconds)
    once = copy.copy(caller)
    once.meter = meter
    return once


def _replayed() -> Refusal:
    return Refusal(Error.INVALID_SIGNATURE, "This X-Nonce was used before. Sign each attempt with a new one.")
