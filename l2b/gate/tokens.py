"""Remembering which carrier an opaque token is about, for later requests that name no carrier."""

import hashlib
from collections.abc import Mapping
from typing import Any

from l2b.counting import unrecognised
from l2b.conf import conf
from l2b.reuse.bounded_hash import BoundedHash
from l2b.models.carriers import SANDBOX_CARRIERS, normalise_code
from l2b.evaluation.rules import rulebook
from ratelimits.core.redis_keys import AccountKeys
from ratelimits.core.redis import Command
from ratelimits.core.redis import Script

RECALL = Script.load("l2b", "recall")

# Apart, so that a flood of searches cannot push out the token of an order waiting to be paid.
FROM_SEARCHES = BoundedHash("search-tokens")
FROM_OTHER_CALLS = BoundedHash("tokens")


def as_text(value: Any) -> str:
    """A token or a reference that an expression found, or "" if it is neither text nor a whole number."""
    if type(value) is float and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    text = str(value).strip() if type(value) in (str, int) else ""
    # Half a surrogate pair can be neither hashed nor stored.
    return text if text.isascii() else text.encode(errors="replace").decode()


def known_carrier(value: Any, is_sandbox: bool) -> str:
    """The code that an expression found, or "" if it is not in the carrier table."""
    if type(value) is not str:
        return ""
    carriers = rulebook.current.carriers
    if value in carriers:
        return value
    code = normalise_code(as_text(value))
    if code in carriers or (is_sandbox and code in SANDBOX_CARRIERS):
        return code
    if code:
        unrecognised.unknown_carriers.note(code[:16])
    return ""


def learned(found: Any, default_carrier: str, is_sandbox: bool) -> dict[str, str]:
    """Carriers by token, from what a `learn` expression found."""
    carriers = {}
    for item in found if isinstance(found, list) else [found]:
        if isinstance(item, dict) and (token := as_text(item.get("token"))):
            code = item.get("carrier")
            if carrier := known_carrier(code, is_sandbox) if code else default_carrier:
                carriers[token] = carrier
    return carriers


def remember(
    keys: AccountKeys, shelf: BoundedHash, carriers: Mapping[str, str], now: float, seconds: int
) -> Command:
    items = {_digest(token): carrier.encode() for token, carrier in carriers.items()}
    return shelf.put(keys, items, now, seconds, conf.max_tokens)


def recall(keys: AccountKeys, token: str, now: float, assumed_carrier: str, action: str) -> Command:
    """The command whose reply is the token's carrier, and the decision for that or the assumed one."""
    shelves = [keys.shelf(FROM_OTHER_CALLS.name), keys.shelf(FROM_SEARCHES.name), keys.decisions]
    return RECALL(shelves, _digest(token), int(now), assumed_carrier, action)


def _digest(token: str) -> bytes:
    return hashlib.blake2b(token.encode(), digest_size=16).digest()
