"""Degraded results: a client's latest live answer to a request, served again while it is in CONTROL."""

from l2b.conf import conf
from l2b.formats.messages import Reply
from l2b.reuse.bounded_hash import BoundedHash, unwrap
from l2b.reuse.stored import StoredResponse
from ratelimits.core.redis import Command
from ratelimits.core.redis_keys import AccountKeys

RESULTS = BoundedHash("results", in_bytes=True)
KEPT_HEADERS = (b"content-type", b"content-encoding", b"content-language", b"location")


def keep(keys: AccountKeys, fingerprint: bytes, reply: Reply, now: float, seconds: int) -> Command:
    stored = StoredResponse.of(reply, now, lambda name: name in KEPT_HEADERS)
    return RESULTS.put(keys, {fingerprint: stored.pack()}, now, seconds, conf.max_degraded_bytes)


def fresh(item: bytes | None, seconds: int, now: float) -> StoredResponse | None:
    """What `RESULTS.get` found, unless it is too old."""
    if packed := unwrap(item, now):
        stored = StoredResponse.unpack(packed)
        return stored if now - stored.stored_at <= seconds else None
    return None


def age(stored: StoredResponse, now: float) -> dict[str, str]:
    return {"age": str(int(max(0, now - stored.stored_at)))}
