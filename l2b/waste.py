"""How many of a watched dimension's calls repeat an earlier one, by key, since midnight UTC.

Only a HyperLogLog of keyed fingerprints is kept: no body, at most 12 kB a key, and about 1% of error.
"""

from typing import NamedTuple

from ratelimits import days
from ratelimits.redis_keys import AccountKeys
from ratelimits.store import Command, urgent


class Waste(NamedTuple):
    calls: int
    repeats: int

    @property
    def percent(self) -> float:
        return 100 * self.repeats / self.calls


def note(
    keys: AccountKeys, key_id: int, carrier: str, action: str, fingerprint: bytes, now: float
) -> list[Command]:
    calls = keys.watched_calls(carrier, action, days.number_at(now))
    distinct = keys.distinct_calls(calls, key_id)
    return [
        ("HINCRBY", calls, key_id, 1),
        ("PFADD", distinct, fingerprint),
        ("EXPIRE", calls, days.SECONDS_PER_DAY, "NX"),
        ("EXPIRE", distinct, days.SECONDS_PER_DAY, "NX"),
    ]


def by_key(account_id: int, carrier: str, action: str, now: float) -> dict[int, Waste]:
    keys = AccountKeys(account_id)
    name = keys.watched_calls(carrier, action, days.number_at(now))
    pairs = list(map(int, urgent.run("HGETALL", name)))
    calls = dict(zip(pairs[::2], pairs[1::2], strict=True))
    distinct = urgent.exchange([("PFCOUNT", keys.distinct_calls(name, key_id)) for key_id in calls])
    return {
        key_id: Waste(total, max(0, total - different))
        for (key_id, total), different in zip(calls.items(), distinct, strict=True)
    }
