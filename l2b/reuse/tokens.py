"""Remembering which carrier an opaque token is about, for later requests that name no carrier."""

import hashlib
from collections.abc import Mapping

from l2b.conf import conf
from l2b.reuse.bounded_hash import BoundedHash
from ratelimits.core.redis import Command, Script
from ratelimits.core.redis_keys import AccountKeys

RECALL = Script.load("l2b", "recall")

# Apart, so that a flood of searches cannot push out the token of an order waiting to be paid.
FROM_SEARCHES = BoundedHash("search-tokens")
FROM_OTHER_CALLS = BoundedHash("tokens")


def remember(
    keys: AccountKeys, carriers: Mapping[str, str], is_search: bool, now: float, seconds: int
) -> Command:
    items = {digest(token): carrier.encode() for token, carrier in carriers.items()}
    return (FROM_SEARCHES if is_search else FROM_OTHER_CALLS).put(keys, items, now, seconds, conf.max_tokens)


def recall(keys: AccountKeys, token: str, now: float, assumed_carrier: str, action: str) -> Command:
    """The command whose reply is the token's carrier, and the decision for that or the assumed one."""
    hashes = [keys.bounded_hash(FROM_OTHER_CALLS.name), keys.bounded_hash(FROM_SEARCHES.name), keys.decisions]
    return RECALL(hashes, digest(token), int(now), assumed_carrier, action)


def digest(token: str) -> bytes:
    return hashlib.blake2b(token.encode(), digest_size=16).digest()
