"""What evaluations tell the gate of contracts: a bucket in Redis for each warned account and carrier."""

from collections.abc import Collection, Iterable, Mapping

from l2b.conf import conf
from l2b.counting import slots
from ratelimits.core.redis import Argument, Command, Script
from ratelimits.core.redis_keys import AccountKeys

PUBLISH, SPEND = Script.load("l2b", "publish_shares"), Script.load("l2b", "spend_shares")

ANY_NUMBER = -1


def publish(account_id: int, searches: Mapping[str, float | None], now: float) -> Command:
    """By carrier, the most searches in an interval, or None where the account has only been warned."""
    arguments: list[Argument] = []
    for carrier, most in searches.items():
        # Only half can be saved up, or a client that had been idle could take twice its share.
        arguments += (
            (carrier, ANY_NUMBER, 1)
            if most is None
            else (carrier, most / conf.evaluation_seconds, max(most / 2, min(most, 2), 1))
        )
    return PUBLISH([AccountKeys(account_id).shares], now, slots.decision_lifetime(), *arguments)


def spend(
    keys: AccountKeys, now: float, reach: Collection[str] | None, spared: Iterable[str], can_skip: bool
) -> Command:
    """The reply is the carriers that it was warned of, and those with nothing left, each as one text."""
    return SPEND(
        [keys.shares], now, "" if reach is None else _spaced(reach), _spaced(spared), int(can_skip), 1
    )


def give_back(keys: AccountKeys, now: float, carriers: Collection[str]) -> Command:
    return SPEND([keys.shares], now, _spaced(carriers), _spaced(()), 1, -1)


def _spaced(carriers: Iterable[str]) -> str:
    return f" {' '.join(carriers)} "
