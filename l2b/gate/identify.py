"""Who is calling, and from where."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from l2b.conf import conf
from l2b.evaluation.rules import rulebook
from l2b.formats.documents import as_text
from l2b.formats.messages import Request
from l2b.formats.requests import HEAVY_BYTES, RequestBody
from l2b.gate.endpoints import Endpoint
from l2b.gate.needs import Database, ReadBody, Redis, Steps, computed
from l2b.gate.readings import values_of
from l2b.gate.values import Call
from ratelimits.auth import keyring as keys
from ratelimits.auth import logins, nonces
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
    nonce = body = None
    if caller is None:
        known = keyring.current, logins.known.version
        secrets = keys.secrets_in(request.meta)
        caller = keys.bearer(secrets, now)
        if caller is None and endpoint.credentials and not keys.is_signed(request.meta):
            found, body = yield from _credentials(request, endpoint)
            caller, secrets = keys.sole_bearer(found, now), secrets + found
        try:
            if caller is None:
                keys.refuse_unless_signed(request.meta, secrets, bool(endpoint.credentials))
                caller, nonce = yield from _signer(request, now)
        except NotKnown:
            yield from _fetch_new_keys()
            if keyring.current is known[0] and logins.known.version == known[1]:
                raise
            return (yield from identify(request, endpoint, None, now))
    keys.check_usable(caller, now)
    caller.check_address(request.meta)
    return Call(request, endpoint, caller, nonce, endpoint.meter_of(caller, request), now, body)


def _credentials(request: Request, endpoint: Endpoint) -> Steps[tuple[list[str], RequestBody | None]]:
    if not endpoint.credential_reader.reads_body:
        return credentials_in(request, endpoint, RequestBody(b"", {})), None
    body = RequestBody((yield ReadBody()), request.meta)
    return (yield from computed(body.is_heavy, credentials_in, request, endpoint, body)), body


def credentials_in(request: Request, endpoint: Endpoint, body: RequestBody) -> list[str]:
    ways = endpoint.credential_reader.read(request, body)
    found = (value for way in ways for each in endpoint.credentials for value in values_of(each, way))
    return list(filter(None, map(as_text, found)))


def _signer(request: Request, now: float) -> Steps[tuple[Caller, Nonce]]:
    signed = SignedRequest(request.method, request.path, request.raw_path, request.meta, now)
    signers = keys.signers_of(keyring.current, signed)
    body = yield ReadBody()
    signer = yield from computed(len(body) > HEAVY_BYTES, keys.signer, signers, signed, body)
    return signer, nonces.spend(signed.nonce, signer.key_id, now, signed.valid_until)


def _fetch_new_keys() -> Steps[None]:
    if database_health.is_down():
        raise database_health.database_unavailable()
    # An emptied Redis gets a new mark, since it may have lost the news of a login.
    replies = yield Redis({"if lost": (*keys.announcement(), "NX"), "mark": ("GET", redis_keys.KEYS_ISSUED)})
    mark = replies["mark"] if replies else keyring.blind_mark()
    if mark != keyring.mark or logins.known.may_be_behind or (not replies and logins.known):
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
