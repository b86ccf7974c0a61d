"""Which headers cross the gateway, in each direction. The rest pass as they came."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from l2b.formats import gzip
from l2b.formats.messages import Headers
from l2b.gate import claims
from l2b.gate.endpoints import Endpoint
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
# No parameter that could hide another type, or rule this one out.
PLAIN_PARAMETERS = rb"(\s*;\s*(?!q=0\.?0*\s*(;|$))[\w.-]+=[\w.-]+)*"
# By format: the types that L2B can read, and what to ask for if the partner names none of them.
ACCEPTABLE = {
    "json": (re.compile(rb"(?i)application/([\w.+-]+\+)?json" + PLAIN_PARAMETERS), b"application/json"),
    "xml": (
        re.compile(rb"(?i)(application|text)/([\w.+-]+\+)?xml" + PLAIN_PARAMETERS),
        b"application/xml,text/xml,application/soap+xml",
    ),
}


class Policy(NamedTuple):
    """What one route does to the partner's headers."""

    accepts: str  # the format of the reply, if the route reads it
    read: Mapping[bytes, bytes]  # by its meaning, the name of each header that an expression reads
    credentials: tuple[str, ...]

    @classmethod
    @lru_cache(maxsize=4096)
    def of(cls, listed: Endpoint, chosen: Endpoint) -> "Policy":
        read = {name.lower().encode() for name in (*listed.reader.headers, *chosen.reader.headers)}
        return cls(
            chosen.format if chosen.reads_response else "",
            {PUNCTUATION.sub(b"-", name): name for name in read},
            tuple(listed.credential_reader.headers),
        )


def for_upstream(
    sent: Headers, meta: Mapping[str, str], caller: Caller, to: Destination, request_id: str, policy: Policy
) -> bytes:
    """The header lines, but for Content-Length and a method override."""
    own = to.own_headers(caller)
    named_in_connection = _named_in(meta.get("HTTP_CONNECTION", "").encode("latin-1"))
    key_headers = (*conf.key_headers, *policy.credentials)
    lines = [b"host: %b\r\n" % to.authority] if b"host" not in own else []
    read: dict[bytes, list[bytes]] = {}
    for name, value in sent:
        meaning = _meaning(name, to.forwards_credentials, key_headers)
        if not meaning or meaning in own:
            continue
        if name == b"accept" and policy.accepts:
            value = _only(policy.accepts, value)
        elif name in IDEMPOTENCY_KEYS and to.shares_account and value:
            # The gate reads a repeated header as one key.
            key = b",".join(each for other, each in sent if other == name).decode("latin-1").strip()
            value = claims.for_shared_account(caller, key).encode()
        if meaning in policy.read:
            if name == policy.read[meaning]:
                read.setdefault(name, []).append(value)
        elif name not in named_in_connection or name in READ_BY_THE_GATE:
            lines.append(b"%b: %b\r\n" % (name, value))
    for name, values in read.items():
        lines.append(b"%b: %b\r\n" % (name, b",".join(values)))  # one value, as the gate saw it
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


def carriers_in(received: Headers) -> str | None:
    values = [value for name, value in received if name == b"x-l2b-carriers"]
    return b",".join(values).decode("latin-1") if values else None


@lru_cache(maxsize=1024)
def _passes_to_the_partner(name: bytes) -> bool:
    return name not in NOT_THE_UPSTREAMS and not name.startswith(b"x-l2b-")


@lru_cache(maxsize=1024)
def _meaning(name: bytes, forwards_credentials: bool, key_headers: Iterable[str]) -> bytes:
    """The name as a server that reads `_` as `-` would, or b"" if the partner may not pass it on."""
    meaning = PUNCTUATION.sub(b"-", name)
    if meaning in NOT_THE_PARTNERS or meaning.startswith(NOT_THE_PARTNERS_PREFIXES):
        return b""
    credentials = CREDENTIALS | {each.lower().encode() for each in key_headers}
    if meaning in (PUNCTUATION.sub(b"-", each) for each in credentials):
        return meaning if forwards_credentials and (meaning == name or name in credentials) else b""
    return b"" if meaning != name and meaning in READ_BY_THE_GATE else meaning


@lru_cache(maxsize=256)
def _only(body_format: str, accept: bytes) -> bytes:
    """In another format, the reply would hide its carrier and its tokens."""
    if accept == b"*/*":
        return accept
    pattern, usual = ACCEPTABLE[body_format]
    return b",".join(kind for kind in accept.split(b",") if pattern.fullmatch(kind.strip())).strip() or usual


@lru_cache(maxsize=256)
def _named_in(connection: bytes) -> frozenset[bytes]:
    return frozenset(connection.lower().replace(b" ", b"").split(b",")) - HOP_BY_HOP - {b"close", b""}
