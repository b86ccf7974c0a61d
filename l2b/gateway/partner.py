"""The partner's side of a call, in ASGI: receiving its request and sending its reply, each by a deadline."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from io import BytesIO
from typing import Any

from django.core.handlers.asgi import ASGIRequest

from l2b.conf import conf
from l2b.formats import requests
from l2b.formats.messages import Headers, header_key
from l2b.gateway.budgets import Place
from l2b.gateway.client import CutOff, Response
from l2b.gateway.deadlines import Deadlines
from ratelimits.errors import Error, Refusal

Scope = Mapping[str, Any]
Receive = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Mapping[str, Any]], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]

# The server keeps whatever it is handed, outside any budget, so a large reply is handed over in pieces.
PIECE_BYTES = 64 * 1024
# Measured: what a waiting call takes, and how many copies are made of its headers.
BYTES_PER_CALL, COPIES_OF_HEADERS = 16 * 1024, 4


def weight_of(scope: Scope) -> int:
    """The memory that a call takes before it has a body."""
    size = len(scope["query_string"])
    for name, value in scope["headers"]:
        size += len(name) + len(value) + 32
    return BYTES_PER_CALL + COPIES_OF_HEADERS * size


def meta_of(scope: Scope) -> dict[str, str]:
    meta = {
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "REMOTE_ADDR": (scope.get("client") or [""])[0],
    }
    for name, value in scope["headers"]:
        key, text = _meta_name(name), value.decode("latin-1")
        meta[key] = f"{meta[key]},{text}" if key in meta else text
    return meta


@lru_cache(maxsize=1024)
def _meta_name(header: bytes) -> str:
    return header_key(header.decode("latin-1"))


def django_request(scope: Scope, body: bytes) -> ASGIRequest:
    """For the error renderer and the test supplier. Django is not asked to parse the Content-Type."""
    headers = [
        (name, value) for name, value in scope["headers"] if b"_" not in name and name != b"content-type"
    ]
    query = scope["query_string"].decode("latin-1")
    request = ASGIRequest({**scope, "headers": headers, "query_string": query}, BytesIO(body))
    request.META["CONTENT_TYPE"] = meta_of(scope).get("CONTENT_TYPE", "")
    return request


async def read_body(meta: Mapping[str, str], receive: Receive, place: Place, deadlines: Deadlines) -> bytes:
    if requests.declared_length(meta) > conf.max_request_bytes:
        raise requests.too_large()
    chunks, size = [], 0
    try:
        with deadlines:
            while True:
                message = await receive()
                if message["type"] != "http.request":
                    raise requests.cut_short()
                chunks.append(chunk := message.get("body", b""))
                if (size := size + len(chunk)) > conf.max_request_bytes:
                    raise requests.too_large()
                place.take(len(chunk))
                if not message.get("more_body"):
                    return b"".join(chunks)
    except TimeoutError:
        cause = f"The request body did not arrive within {conf.partner_timeout_seconds} s. Send it again."
        raise Refusal(Error.INVALID_REQUEST, cause) from None


async def send_whole(send: Send, status: int, headers: Headers, body: bytes) -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})
    if len(body) <= PIECE_BYTES:
        await send({"type": "http.response.body", "body": body})
        return
    # Returning in the middle of a response leaves it visibly unfinished.
    with suppress(TimeoutError):
        await _send_in_pieces(send, body, is_last=True)


async def send_as_it_comes(send: Send, status: int, headers: Headers, response: Response) -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})
    with suppress(TimeoutError, CutOff):
        while data := await response.read():
            await _send_in_pieces(send, data, is_last=False)
        await _send_in_pieces(send, b"", is_last=True)


async def _send_in_pieces(send: Send, data: bytes, *, is_last: bool) -> None:
    for start in range(0, len(data) or 1, PIECE_BYTES):
        end = start + PIECE_BYTES
        piece = {
            "type": "http.response.body",
            "body": data[start:end],
            "more_body": end < len(data) or not is_last,
        }
        async with asyncio.timeout(conf.partner_timeout_seconds):
            await send(piece)
