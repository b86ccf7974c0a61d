"""Sending a call to its upstream: once, following no redirect, with both bodies unchanged."""

import logging
import os
from collections.abc import Iterable
from datetime import timedelta
from functools import cache
from urllib.parse import quote

from django.apps import apps
from django.http import HttpRequest, HttpResponse
from pyreqwest.client import SyncClient, SyncClientBuilder
from pyreqwest.exceptions import RequestError, RequestTimeoutError
from pyreqwest.response import SyncResponse

from l2b.conf import conf
from l2b.gate import bodies
from l2b.gate.endpoints import Endpoint
from l2b.gateway import headers
from l2b.gateway.models import Upstream
from l2b.waiting import release_database
from ratelimits.core import background
from ratelimits.auth.callers import Caller
from ratelimits.errors import Error, NotSent, Refusal

logger = logging.getLogger("l2b.gateway")

CONNECT_TIMEOUT = timedelta(seconds=10)
# Shorter than servers' usual keep-alive, so that a call is seldom sent down a connection that is closing.
IDLE_TIMEOUT = timedelta(seconds=1)
# The client's ConnectError and ConnectTimeoutError are also raised after the upstream has read the
# request. Only this cause proves that nothing was sent.
NEVER_CONNECTED = "client error (Connect)"


class UpstreamResponse(HttpResponse):
    """Can hold several Set-Cookie headers, exactly as the upstream wrote them."""

    def __init__(self, body: bytes, status: int, header_pairs: Iterable[tuple[str, str]]) -> None:
        super().__init__(body, status=status, content_type="")
        # They were checked as they were parsed, so they go straight into Django's store of headers.
        store = self.headers._store
        store.clear()
        self._cookies: list[tuple[str, str]] = []
        for name, value in header_pairs:
            if name == "set-cookie":
                self._cookies.append((name, value))
            else:
                store[name] = name, f"{store[name][1]}, {value}" if name in store else value
        if body:
            store["content-length"] = "content-length", str(len(body))
        self._has_been_logged = True

    def items(self) -> list[tuple[str, str]]:
        return [*super().items(), *self._cookies]


def forward(request: HttpRequest, caller: Caller, upstream: Upstream, endpoint: Endpoint) -> HttpResponse:
    base_url = upstream.sandbox_url if caller.is_sandbox else upstream.live_url
    if not base_url:
        return _ask_test_supplier(request)
    if upstream.identity == Upstream.Identity.PER_CLIENT and not caller.upstream_headers:
        raise NotSent(Error.SCOPE_DENIED, "This client has no account at the supplier yet. Ask the operator.")

    url = base_url.rstrip("/") + quote(request.path_info, safe="/:@!$&'()*+,=")
    if query := request.META.get("QUERY_STRING"):
        url += f"?{query}"
    request_id = getattr(request, "id", None) or os.urandom(16).hex()
    # Only a new connection cannot be one that the upstream is closing, which leaves an outcome unknown.
    may_commit = endpoint.commits or endpoint.honours_key or "HTTP_IDEMPOTENCY_KEY" in request.META
    try:
        outgoing = (
            _client(reuses_connections=not may_commit)
            .request(request.method or "", url)
            .headers(headers.for_upstream(request, caller, upstream, request_id, endpoint))
            .timeout(timedelta(seconds=upstream.timeout_seconds))
        )
        if (body := bodies.request_body(request)) or request.method == "POST":
            outgoing = outgoing.body_bytes(body)
        streamed = outgoing.build_streamed()
    except ValueError:
        raise NotSent(
            Error.INVALID_REQUEST, "A header or the URL has characters that HTTP forbids."
        ) from None

    release_database()
    try:
        with streamed as reply:
            response = UpstreamResponse(_read(reply), reply.status, headers.for_partner(reply.headers))
    except RequestError as error:
        raise _refusal(error, upstream, request_id) from error
    response.headers["X-Request-Id"] = request_id
    return response


def _ask_test_supplier(request: HttpRequest) -> HttpResponse:
    if apps.is_installed("l2b.sandbox"):
        from l2b.sandbox.routing import stand_in

        if (response := stand_in(request)) is not None:
            return response
    raise NotSent(Error.SERVICE_UNAVAILABLE, "This endpoint has no sandbox. Ask the operator to add one.")


def _read(reply: SyncResponse) -> bytes:
    declared = reply.get_header("content-length")
    if declared and declared.isdecimal() and int(declared) <= conf.max_response_bytes:
        return reply.bytes().to_bytes()
    chunks, size, reader = [], 0, reply.body_reader
    while (chunk := reader.read_chunk()) is not None:
        size += len(chunk)
        if size > conf.max_response_bytes:
            message = f"The supplier's response is over the limit of {conf.max_response_bytes} bytes."
            raise Refusal(Error.UPSTREAM_UNREACHABLE, f"{message} Narrow the request.")
        chunks.append(chunk)
    return b"".join(chunks)


def _refusal(error: RequestError, upstream: Upstream, request_id: str) -> Refusal:
    causes = [cause["message"] for cause in error.details["causes"] or ()]
    # Only the last cause is logged: the others may quote the URL, and with it the query.
    logger.warning("Request %s to the upstream %s failed: %s", request_id, upstream, causes[-1:])
    if NEVER_CONNECTED in causes:
        return NotSent(Error.UPSTREAM_UNREACHABLE, "The supplier could not be reached. It is safe to retry.")
    advice = "It may have acted on the request: check before repeating an order or a payment."
    if isinstance(error, RequestTimeoutError):
        waited = f"{upstream.timeout_seconds:g} s"
        return Refusal(Error.UPSTREAM_TIMEOUT, f"The supplier did not answer within {waited}. {advice}")
    return Refusal(Error.UPSTREAM_UNREACHABLE, f"The supplier hung up without a full answer. {advice}")


@cache
def _client(*, reuses_connections: bool) -> SyncClient:
    builder = SyncClientBuilder().follow_redirects(False).no_proxy().user_agent("l2b")
    builder = builder.gzip(False).brotli(False).zstd(False).deflate(False)
    if not reuses_connections:
        builder = builder.pool_max_idle_per_host(0)
    return builder.connect_timeout(CONNECT_TIMEOUT).pool_idle_timeout(IDLE_TIMEOUT).build()


background.after_fork(_client.cache_clear)
