"""Who is calling, and from where."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from l2b.conf import conf
from l2b.evaluation.rules import rulebook
from l2b.formats.messages import Request
from l2b.formats.requests import HEAVY_BYTES
from l2b.gate.endpoints import Endpoint
from l2b.gate.needs import Database, ReadBody, Redis, Steps, computed
from l2b.gate.values import Call
from ratelimits.auth import keyring as keys
from ratelimits.auth import nonces
from ratelimits.auth.callers import Caller
from ratelimits.auth.keyring import NotKnown, keyring
from ratelimits.auth.signatures import SignedRequest
from ratelimits.core import database_health, redis_keys
from ratelimits.errors import Error, Refusal
from ratelimits.limits.meters import Nonce


def identify(request: Request, endpoint: Endpoint, caller: Caller | None, now: float) -> Steps[Call]:
    _check_length(request.meta)
    if not (keyring.is_loaded and rulebook.is_loaded):
        yield Database(lambda: (keyring.current, rulebook.current))
    nonce = None
    if caller is None:
        known = keyring.current
        try:
            if (caller := keys.bearer(known, request.meta)) is None:
                caller, nonce = yield from _signer(request, now)
        except NotKnown:
            yield from _fetch_new_keys()
            if keyring.current is known:
                raise
            return (yield from identify(request, endpoint, None, now))
    keys.check_usable(caller, now)
    caller.check_address(request.meta)
    meter = caller.meter.unmetered(request.route) if endpoint.has_own_bucket else caller.meter
    return Call(request, endpoint, caller, nonce, meter, now)


def _signer(request: Request, now: float) -> Steps[tuple[Caller, Nonce]]:
    signed = SignedRequest(request.method, request.path, request.raw_path, request.meta, now)
    signers = keys.signers_of(keyring.current, signed)
    body = yield ReadBody()
    signer = yield from computed(len(body) > HEAVY_BYTES, keys.signer, signers, signed, body)
    return signer, nonces.spend(signed.nonce, signer.key_id, now, signed.valid_until)


def _fetch_new_keys() -> Steps[None]:
    if database_health.is_down():
        raise database_health.database_unavailable()
    replies = yield Redis({"mark": ("GET", redis_keys.KEYS_ISSUED)})
    mark = replies["mark"] if replies else keyring.blind_mark()
    if mark not in (None, keyring.mark):
        yield Database(partial(keyring.refresh_for, mark))


def _check_length(meta: Mapping[str, Any]) -> None:
    """All the headers and the query string count together, as they do for most servers."""
    limit, length = conf.max_header_bytes, 0
    # Nearly always even the server's own entries fit, and that is quicker to find out.
    for name, value in meta.items():
        if type(value) is str:
            length += len(name) + len(value)
    if length <= limit:
        return
    headers = (len(name) + len(value) for name, value in meta.items() if name.startswith("HTTP_"))
    if sum(headers) + len(meta.get("QUERY_STRING", "")) + len(meta.get("CONTENT_TYPE", "")) > limit:
        message = f"The headers and the query string are over the limit of {limit} bytes in all."
        raise Refusal(Error.REQUEST_TOO_LARGE, message)
