"""What a search that is read in polls has counted so far, so that each carrier counts once."""

from collections.abc import Iterable

from l2b.conf import conf
from l2b.reuse.bounded_hash import BoundedHash, unwrap
from l2b.reuse.tokens import digest
from ratelimits.core.redis import Command
from ratelimits.core.redis_keys import AccountKeys

SEARCHES = BoundedHash("searches")
KEPT_SECONDS = 3600


def remember(keys: AccountKeys, search_id: str, market: str, counted: Iterable[str], now: float) -> Command:
    item = f"{' '.join(counted)}\n{market}".encode()
    return SEARCHES.put(keys, {digest(search_id): item}, now, KEPT_SECONDS, conf.max_tokens)


def recall(keys: AccountKeys, search_id: str) -> Command:
    return SEARCHES.get(keys, digest(search_id))


def unpack(item: bytes | None, now: float) -> tuple[str, frozenset[str]]:
    """The search's market, and the carriers that it has counted."""
    counted, _, market = (unwrap(item, now) or b"").decode().partition("\n")
    return market, frozenset(counted.split())
