"""How many of a watched dimension's calls repeat an earlier one, by key, since midnight UTC.

Only a HyperLogLog of keyed fingerprints is kept: no body, at most 12 kB a key, and about 1% of error.
"""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from ratelimits.core import clock
from ratelimits.core.buffers import Buffer
from ratelimits.core.redis import Command, RedisUnavailable, request_redis
from ratelimits.core.redis_keys import AccountKeys

Whose = tuple[int, int, str, str, int]  # account, key, carrier, action and day


class Waste(NamedTuple):
    calls: int
    repeats: int

    @property
    def percent(self) -> float:
        return 100 * self.repeats / self.calls


def note(account_id: int, key_id: int, carrier: str, action: str, fingerprint: bytes, now: float) -> None:
    fingerprints.add(((account_id, key_id, carrier, action, clock.number_at(now)), fingerprint))


def _write(noted: list[tuple[Whose, bytes]]) -> None:
    seen = defaultdict(list)
    for whose, fingerprint in noted:
        seen[whose].append(fingerprint)
    commands: list[Command] = []
    for (account_id, key_id, carrier, action, day), digests in seen.items():
        calls = AccountKeys(account_id).watched_calls(carrier, action, day)
        distinct = AccountKeys.distinct_calls(calls, key_id)
        commands += ("HINCRBY", calls, key_id, len(digests)), ("PFADD", distinct, *set(digests))
        commands += (("EXPIRE", name, clock.SECONDS_PER_DAY, "NX") for name in (calls, distinct))
    # It is an estimate for people to read, so what Redis misses is let go.
    with suppress(RedisUnavailable):
        request_redis.exchange(commands)


def by_key(account_id: int, carrier: str, action: str, now: float) -> dict[int, Waste]:
    fingerprints.flush()
    keys = AccountKeys(account_id)
    name = keys.watched_calls(carrier, action, clock.number_at(now))
    pairs = list(map(int, request_redis.run("HGETALL", name)))
    calls = dict(zip(pairs[::2], pairs[1::2], strict=True))
    distinct = request_redis.exchange([("PFCOUNT", keys.distinct_calls(name, key_id)) for key_id in calls])
    return {
        key_id: Waste(total, max(0, total - different))
        for (key_id, total), different in zip(calls.items(), distinct, strict=True)
    }


fingerprints = Buffer(_write, most=100_000)
