"""How many of a watched dimension's calls repeat an earlier one, by key, since midnight UTC.

Only a HyperLogLog of keyed fingerprints is kept: no body, at most 12 kB a key, and about 1% of error.
"""

from collections import defaultdict, deque
from contextlib import suppress
from typing import NamedTuple

from ratelimits.core import clock
from ratelimits.core import background
from ratelimits.core.redis_keys import AccountKeys
from ratelimits.core.redis import Command
from ratelimits.core.redis import RedisUnavailable
from ratelimits.core.redis import request_redis

# Account, key, carrier, action and day; then the fingerprint.
_unflushed: deque[tuple[tuple[int, int, str, str, int], bytes]] = deque(maxlen=100_000)


class Waste(NamedTuple):
    calls: int
    repeats: int

    @property
    def percent(self) -> float:
        return 100 * self.repeats / self.calls


def note(account_id: int, key_id: int, carrier: str, action: str, fingerprint: bytes, now: float) -> None:
    _unflushed.append(((account_id, key_id, carrier, action, clock.number_at(now)), fingerprint))


def flush() -> None:
    seen = defaultdict(list)
    with suppress(IndexError):
        for _ in range(len(_unflushed)):
            whose, fingerprint = _unflushed.popleft()
            seen[whose].append(fingerprint)
    commands: list[Command] = []
    for (account_id, key_id, carrier, action, day), fingerprints in seen.items():
        calls = AccountKeys(account_id).watched_calls(carrier, action, day)
        distinct = AccountKeys.distinct_calls(calls, key_id)
        commands += ("HINCRBY", calls, key_id, len(fingerprints)), ("PFADD", distinct, *set(fingerprints))
        commands += (("EXPIRE", name, clock.SECONDS_PER_DAY, "NX") for name in (calls, distinct))
    # It is an estimate for people to read, so what Redis misses is let go.
    with suppress(RedisUnavailable):
        request_redis.exchange(commands)


def by_key(account_id: int, carrier: str, action: str, now: float) -> dict[int, Waste]:
    flush()
    keys = AccountKeys(account_id)
    name = keys.watched_calls(carrier, action, clock.number_at(now))
    pairs = list(map(int, request_redis.run("HGETALL", name)))
    calls = dict(zip(pairs[::2], pairs[1::2], strict=True))
    distinct = request_redis.exchange([("PFCOUNT", keys.distinct_calls(name, key_id)) for key_id in calls])
    return {
        key_id: Waste(total, max(0, total - different))
        for (key_id, total), different in zip(calls.items(), distinct, strict=True)
    }


background.every(0.5, flush)
background.after_fork(_unflushed.clear)
