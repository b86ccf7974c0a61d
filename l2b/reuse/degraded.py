"""Degraded results: a client's latest live answer to a request, served again while it is in CONTROL."""

from django.http import HttpRequest, HttpResponse

from l2b.conf import conf
from l2b.gate.endpoints import Endpoint
from l2b.reuse.bounded_hash import BoundedHash
from l2b.reuse.bounded_hash import unwrap
from l2b.reuse.stored import StoredResponse
from ratelimits.core.redis_keys import AccountKeys
from ratelimits.core.redis import Command

RESULTS = BoundedHash("results", in_bytes=True)


def keep(
    keys: AccountKeys, endpoint: Endpoint, fingerprint: bytes, response: HttpResponse, now: float
) -> Command:
    item = {fingerprint: StoredResponse.of(response, now).pack()}
    return RESULTS.put(keys, item, now, endpoint.degraded_seconds, conf.max_degraded_bytes)


def as_response(
    item: bytes | None, endpoint: Endpoint, request: HttpRequest, now: float
) -> HttpResponse | None:
    """What `RESULTS.get` found, unless it is too old."""
    packed = unwrap(item, now)
    if packed is None:
        return None
    stored = StoredResponse.unpack(packed)
    age = max(0, now - stored.stored_at)
    if age > endpoint.degraded_seconds:
        return None
    response = stored.response_to(request)
    response["Age"] = int(age)
    return response
