"""What a search that is read in polls has counted so far, so that each carrier counts once."""

from collections.abc import Iterable
from typing import NamedTuple

from l2b.conf import conf
from l2b.reuse.bounded_hash import BoundedHash, unwrap
from l2b.reuse.tokens import digest
from ratelimits.core.redis import Command, Script
from ratelimits.core.redis_keys import AccountKeys

JOIN = Script.load("l2b", "join_poll")
SEARCHES = BoundedHash("searches")
KEPT_SECONDS = 3600


class Search(NamedTuple):
    counted: frozenset[str]
    route: str = ""  # its own, which its polls may not share
    market: str = ""


def remember(keys: AccountKeys, search_id: str, search: Search, now: float) -> Command:
    item = f"{' '.join(search.counted)}\n{search.route}\n{search.market}".encode()
    return SEARCHES.put(keys, {digest(search_id): item}, now, KEPT_SECONDS, conf.max_tokens)


def join(keys: AccountKeys, search_id: str, carriers: Iterable[str], now: float) -> Command:
    """The reply is the search as it was before these were added."""
    return JOIN([keys.bounded_hash(SEARCHES.name)], digest(search_id), int(now), *carriers)


def unpack(item: bytes | None, now: float) -> Search | None:
    if (value := unwrap(item, now)) is None:
        return None
    counted, route, market = value.decode().split("\n", 2)
    return Search(frozenset(counted.split()), route, market)
