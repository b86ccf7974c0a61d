"""Django, behind the gateway."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import IO, Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler, ASGIRequest
from django.http import HttpResponseBase, StreamingHttpResponse

from l2b.conf import conf
from l2b.formats.requests import too_large
from l2b.gateway.partner import Receive, Scope
from ratelimits.errors import Error, Refusal

UNREADABLE = "The Content-Type header cannot be read, or the query cannot be read in its charset."
MOST_IMPORTED_BYTES = 100 * 1024 * 1024


class Upload:
    """Django takes in a whole body before asking who sent it, so this bounds its size and its pauses."""

    def __init__(self, receive: Receive, most: int) -> None:
        self._receive, self._room, self._has_ended = receive, most, False

    @property
    def is_too_large(self) -> bool:
        return self._room < 0

    async def __call__(self) -> Mapping[str, Any]:
        if self._has_ended:
            # Django is listening for a hang-up, on which it would cancel a view that it cannot stop.
            await asyncio.Event().wait()
        try:
            async with asyncio.timeout(conf.partner_timeout_seconds):
                message = await self._receive()
        except TimeoutError:
            return {"type": "http.disconnect"}
        self._room -= len(message.get("body", b""))
        self._has_ended = self.is_too_large or not message.get("more_body")
        return {"type": "http.request"} if self.is_too_large else message


class Request(ASGIRequest):
    """Django parses Content-Type before any middleware runs, where an exception would be a bare 500."""

    def __init__(self, scope: Mapping[str, Any], body_file: IO[bytes]) -> None:
        self.refusal = too_large() if scope["upload"].is_too_large else None
        try:
            super().__init__(scope, body_file)
            if self.encoding:
                b"\xff".decode(self.encoding, "replace")  # not every codec is a charset
        except Exception:  # noqa: BLE001  # each codec fails in its own way
            self.refusal = Refusal(Error.INVALID_REQUEST, UNREADABLE)
            super().__init__({**scope, "headers": [], "query_string": b""}, body_file)


class Handler(ASGIHandler):
    request_class = Request

    def load_middleware(self, is_async: bool = False) -> None:
        """All of it is synchronous, so a request goes to its thread once, and not once for each."""
        super().load_middleware(is_async=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Any) -> None:
        upload = Upload(
            receive, MOST_IMPORTED_BYTES if scope["path"].startswith("/admin/") else conf.max_request_bytes
        )
        # Older versions of Django would take X_Forwarded_For for X-Forwarded-For.
        headers = [(name, value) for name, value in scope["headers"] if b"_" not in name]
        await super().__call__({**scope, "headers": headers, "upload": upload}, upload, send)  # type: ignore[arg-type]

    async def get_response_async(self, request: Request) -> HttpResponseBase:  # type: ignore[override]
        if request.refusal:
            return request.refusal.response(request)
        response = await sync_to_async(self.get_response)(request)
        if isinstance(response, StreamingHttpResponse) and not response.is_async:
            response.streaming_content = _piece_by_piece(response)
        return response


def _piece_by_piece(content: Iterable[bytes]) -> AsyncIterator[bytes]:
    """Django would read a whole export into memory before sending any of it."""
    pieces = iter(content)

    async def each() -> AsyncIterator[bytes]:
        while (piece := await sync_to_async(lambda: next(pieces, None))()) is not None:
            yield piece

    return each()
