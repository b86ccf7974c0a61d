"""Which headers cross the gateway, in each direction."""

import re
from contextlib import suppress
from functools import lru_cache

from django.http import HttpRequest
from pyreqwest.http import HeaderMap

from l2b.gate import bodies, idempotency
from l2b.gate.endpoints import Endpoint
from l2b.gateway.models import Upstream
from ratelimits.auth.addresses import client_address
from ratelimits.auth.callers import Caller
from ratelimits.conf import conf

HOP_BY_HOP = {
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "content-length",
}
CREDENTIALS = {
    "authorization",
    "x-atlas-client-id",
    "x-key-id",
    "x-timestamp",
    "x-nonce",
    "x-signature",
}
# We set these, or an upstream might believe them about who is calling and for what.
NOT_THE_PARTNERS = HOP_BY_HOP | {
    "host",
    "expect",
    "accept-encoding",
    "forwarded",
    "x-real-ip",
    "x-request-id",
    "x-original-url",
    "x-rewrite-url",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
}
NOT_THE_PARTNERS_PREFIXES = ("x-l2b-", "x-forwarded-")
IDEMPOTENCY_HEADERS = ("idempotency-key", "x-idempotency-key")
# A JSON type, with no parameter that could hide another type or rule this one out.
ACCEPTS_JSON = re.compile(
    r"application/([\w.+-]+\+)?json(\s*;\s*(?!q=0\.?0*\s*(;|$))[\w.-]+=[\w.-]+)*", re.IGNORECASE
)
NOT_THE_UPSTREAMS = HOP_BY_HOP | {"date", "server", "ratelimit", "ratelimit-policy", "idempotent-replayed"}


def for_upstream(
    request: HttpRequest, caller: Caller, upstream: Upstream, request_id: str, endpoint: Endpoint
) -> dict[str, str]:
    meta = request.META
    headers = {name: value for key, value in meta.items() if (name := _partners_header(key)) and value}
    for name in _named_in(meta.get("HTTP_CONNECTION", "")):
        headers.pop(name, None)
    if upstream.identity != Upstream.Identity.FORWARD:
        for name in (*CREDENTIALS, *conf.key_headers):
            headers.pop(name.lower(), None)

    if endpoint.reads_response and "accept" in headers:
        headers["accept"] = _only_json(headers["accept"])
    if endpoint.shares_account:
        for name in IDEMPOTENCY_HEADERS:
            if key := headers.get(name, "").strip():
                headers[name] = idempotency.for_shared_account(caller, key)

    configured = upstream.sandbox_headers if caller.is_sandbox else upstream.live_headers
    if upstream.identity == Upstream.Identity.PER_CLIENT:
        configured = configured | caller.upstream_headers
    for name, value in configured.items():
        headers[name.lower()] = value

    # Only gzip is offered, so that L2B can always read the reply.
    headers["accept-encoding"] = "gzip" if bodies.accepts_gzip(request) else "identity"
    headers["x-forwarded-for"] = client_address(meta)
    headers["x-l2b-client"] = caller.client
    headers["x-l2b-environment"] = caller.environment
    headers["x-request-id"] = request_id
    return headers


def for_partner(headers: HeaderMap) -> list[tuple[str, str]]:
    pairs: list[tuple[str, str]] = []
    for name in dict.fromkeys(headers.keys()):
        if name not in NOT_THE_UPSTREAMS and not name.startswith("x-l2b-"):
            try:
                pairs += [(name, value) for value in headers.getall(name)]
            except ValueError:
                continue  # the client cannot read a value that is not ASCII, and the body matters more
    if "connection" in headers:
        with suppress(ValueError):
            named = _named_in(",".join(headers.getall("connection")))
            return [pair for pair in pairs if pair[0] not in named]
    return pairs


@lru_cache(maxsize=1024)
def _partners_header(key: str) -> str | None:
    """The header that a `request.META` key stands for, if the partner may pass it on."""
    if not key.startswith("HTTP_") and key != "CONTENT_TYPE":
        return None
    name = key.removeprefix("HTTP_").replace("_", "-").lower()
    return None if name in NOT_THE_PARTNERS or name.startswith(NOT_THE_PARTNERS_PREFIXES) else name


@lru_cache(maxsize=256)
def _only_json(accept: str) -> str:
    """In another format, the reply would hide its carrier and its tokens."""
    if accept == "*/*":
        return accept
    kinds = [kind for kind in accept.split(",") if ACCEPTS_JSON.fullmatch(kind.strip())]
    return ",".join(kinds).strip() or "application/json"


def _named_in(connection: str) -> list[str]:
    return connection.lower().replace(" ", "").split(",")
