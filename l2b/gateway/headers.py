"""Which headers cross the gateway, in each direction. The rest pass as they came."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from l2b.formats import gzip
from l2b.formats.messages import Headers
from l2b.gate import claims
from l2b.gateway.destinations import Destination
from ratelimits.auth.callers import Caller
from ratelimits.conf import conf
from ratelimits.core.addresses import client_address

HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
CREDENTIALS = frozenset(b"authorization x-atlas-client-id x-key-id x-timestamp x-nonce x-signature".split())
# We set these, or an upstream might believe them about who is calling and for what.
NOT_THE_PARTNERS = HOP_BY_HOP | frozenset(
    b"host expect content-length accept-encoding forwarded x-real-ip x-request-id x-original-url "
    b"x-rewrite-url x-http-method x-http-method-override x-method-override".split()
)
NOT_THE_PARTNERS_PREFIXES = (b"x-l2b-", b"x-forwarded-")
IDEMPOTENCY_KEYS = (b"idempotency-key", b"x-idempotency-key")
# The upstream must not find another value for these than the gate did.
READ_BY_THE_GATE = frozenset([b"content-type", b"content-encoding", b"accept", *IDEMPOTENCY_KEYS])
NOT_THE_UPSTREAMS = HOP_BY_HOP | {b"ratelimit", b"ratelimit-policy", b"idempotent-replayed", b"x-request-id"}
PUNCTUATION = re.compile(rb"[^a-z0-9]")
# A JSON type, with no parameter that could hide another type or rule this one out.
ACCEPTS_JSON = re.compile(
    rb"application/([\w.+-]+\+)?json(\s*;\s*(?!q=0\.?0*\s*(;|$))[\w.-]+=[\w.-]+)*", re.IGNORECASE
)


def for_upstream(
    sent: Headers, meta: Mapping[str, str], caller: Caller, to: Destination, request_id: str, wants_json: bool
) -> bytes:
    """The header lines, but for Content-Length."""
    own = to.own_headers(caller)
    named_in_connection = _named_in(meta.get("HTTP_CONNECTION", "").encode("latin-1"))
    key_headers = tuple(conf.key_headers)
    lines = [b"host: %b\r\n" % to.authority] if b"host" not in own else []
    for name, value in sent:
        meaning = _meaning(name, to.forwards_credentials, key_headers)
        if not meaning or meaning in own or (name in named_in_connection and name not in READ_BY_THE_GATE):
            continue
        if name == b"accept" and wants_json:
            value = _only_json(value)
        elif name in IDEMPOTENCY_KEYS and to.shares_account and value:
            # The gate reads a repeated header as one key.
            key = b",".join(each for other, each in sent if other == name).decode("latin-1").strip()
            value = claims.for_shared_account(caller, key).encode()
        lines.append(b"%b: %b\r\n" % (name, value))
    lines += own.values()
    # Only gzip is offered, so that L2B can always read the reply.
    encoding = "gzip" if gzip.is_accepted(meta.get("HTTP_ACCEPT_ENCODING", "")) else "identity"
    lines.append(
        f"accept-encoding: {encoding}\r\nx-forwarded-for: {client_address(meta)}\r\n"
        f"x-l2b-client: {caller.client}\r\nx-l2b-environment: {caller.environment}\r\n"
        f"x-request-id: {request_id}\r\n".encode()
    )
    return b"".join(lines)


def for_partner(received: Headers) -> list[tuple[bytes, bytes]]:
    kept = []
    named_in_connection: list[bytes] = []
    for pair in received:
        if _passes_to_the_partner(pair[0]):
            kept.append(pair)
        elif pair[0] == b"connection":
            named_in_connection += _named_in(pair[1])
    return [pair for pair in kept if pair[0] not in named_in_connection] if named_in_connection else kept


@lru_cache(maxsize=1024)
def _passes_to_the_partner(name: bytes) -> bool:
    return name not in NOT_THE_UPSTREAMS and not name.startswith(b"x-l2b-")


@lru_cache(maxsize=1024)
def _meaning(name: bytes, forwards_credentials: bool, key_headers: Iterable[str]) -> bytes:
    """The name as a server that reads `_` as `-` would, or b"" if the partner may not pass it on."""
    meaning = PUNCTUATION.sub(b"-", name)
    if meaning in NOT_THE_PARTNERS or meaning.startswith(NOT_THE_PARTNERS_PREFIXES):
        return b""
    if meaning in CREDENTIALS or meaning in (
        PUNCTUATION.sub(b"-", each.lower().encode()) for each in key_headers
    ):
        return meaning if forwards_credentials and meaning == name else b""
    return b"" if meaning != name and meaning in READ_BY_THE_GATE else meaning


@lru_cache(maxsize=256)
def _only_json(accept: bytes) -> bytes:
    """In another format, the reply would hide its carrier and its tokens."""
    if accept == b"*/*":
        return accept
    kinds = [kind for kind in accept.split(b",") if ACCEPTS_JSON.fullmatch(kind.strip())]
    return b",".join(kinds).strip() or b"application/json"


@lru_cache(maxsize=256)
def _named_in(connection: bytes) -> frozenset[bytes]:
    return frozenset(connection.lower().replace(b" ", b"").split(b",")) - HOP_BY_HOP - {b"close", b""}
