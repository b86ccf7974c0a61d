"""Sending a call to its upstream: once, following no redirect, with its target and both bodies unchanged."""

import asyncio
import logging
import re
from collections.abc import Collection, Mapping

from l2b.conf import conf
from l2b.formats.messages import Reply, Request
from l2b.formats.responses import inflated_size
from l2b.gate.endpoints import Endpoint
from l2b.gate.needs import Handler
from l2b.gateway import headers, method_overrides
from l2b.gateway.budgets import Place
from l2b.gateway.client import Client, CutOff, NeverSent, Response, TimedOut
from l2b.gateway.destinations import Destination
from l2b.gateway.partner import Scope
from l2b.gateway.routing import Match, routes
from ratelimits.auth.callers import Caller
from ratelimits.errors import Error, NotSent, Refusal

logger = logging.getLogger("l2b.gateway")

BYTES_IN_A_STREAM = 1024 * 1024  # what the client and the server may buffer between them
LOOPBACK = re.compile(r"https?://(localhost|127\.|\[::1\])")
MAY_HAVE_ACTED = "It may have acted on the request: check before repeating an order or a payment."


def wire(
    scope: Scope,
    request: Request,
    body: bytes,
    match: Match,
    endpoint: Endpoint,
    caller: Caller,
    to: Destination,
    request_id: str,
    skipped: Collection[str],
) -> bytes:
    target = to.base_path + match.without_prefix(request.raw_path).encode("latin-1") or b"/"
    if query := scope["query_string"]:
        target += b"?" + query
    policy = headers.Policy.of(match.endpoint, endpoint)
    lines = headers.for_upstream(scope["headers"], request.meta, caller, to, request_id, policy)
    if endpoint.method_overrides:
        overrides = method_overrides.passed_on(request, endpoint, routes.current)
        lines += "".join(f"{name}: {method}\r\n" for name, method in overrides.items()).encode()
    if skipped:
        lines += f"x-l2b-skip-carriers: {','.join(sorted(skipped))}\r\n".encode()
    if body or request.method in ("POST", "PUT", "PATCH") or "CONTENT_LENGTH" in request.meta:
        lines += b"content-length: %d\r\n" % len(body)
    return b"%b %b HTTP/1.1\r\n%b\r\n%b" % (request.method.encode(), target, lines, body)


async def forward(
    client: Client,
    to: Destination,
    sent: bytes,
    request: Request,
    prefix: str,
    endpoint: Endpoint,
    need: Handler,
    place: Place,
) -> Reply:
    """A reply that the gate neither reads nor keeps has its `Response` as its source, to be streamed."""
    # Only a new connection cannot be one that the upstream is closing, which leaves an outcome unknown.
    may_commit = endpoint.commits or endpoint.honours_key or "HTTP_IDEMPOTENCY_KEY" in request.meta
    try:
        response = await client.send(to.origin, sent, to.timeout_seconds, may_reuse=not may_commit)
        kept = headers.for_partner(response.headers)
        carriers = headers.carriers_in(response.headers) if endpoint.counts_looks else None
        for position, (name, value) in enumerate(kept):
            if name in (b"location", b"content-location"):
                kept[position] = name, to.relocate(value, _own_address(request.meta), prefix.encode())
        try:
            if not (need.is_read or need.is_kept or response.is_whole):
                await _make_room(
                    place, min(response.length or BYTES_IN_A_STREAM, BYTES_IN_A_STREAM), response, may_commit
                )
                return Reply(response.status, kept, carriers=carriers, source=response)
            reply = Reply(response.status, kept, await _read(response, place, may_commit), carriers=carriers)
        except BaseException:
            response.close()
            raise
    except (NeverSent, CutOff) as error:
        logger.warning("A call to the upstream %s failed: %r", to.name, error)
        raise _refusal(error, to) from None
    if need.is_read and not (endpoint.commits or need.is_kept):
        _check_size(size := inflated_size(reply))
        place.take(size - len(reply.body or b""), or_refuse=not may_commit)
    return reply


async def _read(response: Response, place: Place, may_commit: bool) -> bytes:
    # Where the length is declared, a reply that will not fit is refused before it is read.
    if response.length:
        _check_size(response.length)
        await _make_room(place, response.length, response, may_commit)
    chunks, size, is_last = [], 0, False
    while not is_last:
        chunks.append(chunk := await response.read())
        is_last = response.is_whole
        if not response.length:
            _check_size(size := size + len(chunk))
            await _make_room(place, len(chunk), response, may_commit)
    return b"".join(chunks)


async def _make_room(place: Place, size: int, response: Response, may_commit: bool) -> None:
    """The answer to a call that may have committed is not given up: it waits at the upstream for room."""
    while True:
        try:
            return place.take(size, or_refuse=not (may_commit and response.has_ended))
        except Refusal:
            if not may_commit:
                raise
        await asyncio.sleep(0.05)


def _check_size(size: int) -> None:
    if size > conf.max_response_bytes:
        message = f"The supplier's response is over the limit of {conf.max_response_bytes} bytes."
        raise Refusal(Error.UPSTREAM_UNREACHABLE, f"{message} Narrow the request.")


def _refusal(error: Exception, to: Destination) -> Refusal:
    if isinstance(error, NeverSent):
        return NotSent(Error.UPSTREAM_UNREACHABLE, "The supplier could not be reached. It is safe to retry.")
    if isinstance(error, TimedOut):
        waited = f"{to.timeout_seconds:g} s"
        return Refusal(
            Error.UPSTREAM_TIMEOUT, f"The supplier did not answer within {waited}. {MAY_HAVE_ACTED}"
        )
    return Refusal(
        Error.UPSTREAM_UNREACHABLE, f"The supplier hung up without a full answer. {MAY_HAVE_ACTED}"
    )


def _own_address(meta: Mapping[str, str]) -> bytes:
    """Given no public URL, `l2b up` makes one up on loopback, and then the partner knows better."""
    if conf.public_url and not LOOPBACK.match(conf.public_url):
        return conf.public_url.rstrip("/").encode()
    return f"http://{meta['HTTP_HOST']}".encode("latin-1") if "HTTP_HOST" in meta else b""
