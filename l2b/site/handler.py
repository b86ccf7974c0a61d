"""Django, behind the gateway."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler, ASGIRequest
from django.http import HttpResponseBase, StreamingHttpResponse

from l2b.conf import conf
from l2b.formats.requests import declared_length, too_large
from l2b.gateway.budgets import Budget, Holder
from l2b.gateway.partner import Receive, Scope, meta_of
from ratelimits.core.addresses import client_address
from ratelimits.errors import Error, Refusal

UNREADABLE = "The Content-Type header cannot be read, or the query cannot be read in its charset."
MOST_IMPORTED_BYTES = 100 * 1024 * 1024
ROOM_FOR_UPLOADS, BYTES_PER_UPLOAD = 128 * 1024 * 1024, 64 * 1024


class Upload:
    """Django takes in a whole body before asking who sent it, so this bounds its size and its pauses."""

    def __init__(self, receive: Receive, most: int) -> None:
        self._receive, self._room, self._has_ended = receive, most, False
        self.refusal: Refusal | None = None

    async def __call__(self) -> Mapping[str, Any]:
        if self._has_ended:
            # Django is listening for a hang-up, on which it would cancel a view that it cannot stop.
            await asyncio.Event().wait()
        if self.refusal is None:
            try:
                async with asyncio.timeout(conf.partner_timeout_seconds):
                    message = await self._receive()
            except TimeoutError:
                return {"type": "http.disconnect"}
            self._room -= len(message.get("body", b""))
            if self._room >= 0:
                self._has_ended = not message.get("more_body")
                return message
            self.refusal = too_large()
        self._has_ended = True
        return {"type": "http.request"}


class Request(ASGIRequest):
    """Django parses Content-Type before any middleware runs, where an exception would be a bare 500."""

    def __init__(self, scope: Mapping[str, Any], body_file: IO[bytes]) -> None:
        self.refusal: Refusal | None = scope["upload"].refusal
        try:
            super().__init__(scope, body_file)
            if self.encoding:
                b"\xff".decode(self.encoding, "replace")  # not every codec is a charset
        except Exception:  # noqa: BLE001  # each codec fails in its own way
            self.refusal = Refusal(Error.INVALID_REQUEST, UNREADABLE)
            super().__init__({**scope, "headers": [], "query_string": b""}, body_file)


class Handler(ASGIHandler):
    request_class = Request

    def __init__(self) -> None:
        super().__init__()
        self.uploads = Budget(ROOM_FOR_UPLOADS, "uploads")

    def load_middleware(self, is_async: bool = False) -> None:
        """All of it is synchronous, so a request goes to its thread once, and not once for each."""
        super().load_middleware(is_async=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Any) -> None:
        is_import, meta = scope["path"].startswith("/admin/"), meta_of(scope)
        upload = Upload(receive, MOST_IMPORTED_BYTES if is_import else conf.max_request_bytes)
        # Older versions of Django would take X_Forwarded_For for X-Forwarded-For.
        headers = [(name, value) for name, value in scope["headers"] if b"_" not in name]
        with self._room_for(upload, meta):
            await super().__call__({**scope, "headers": headers, "upload": upload}, upload, send)  # type: ignore[arg-type]

    @contextmanager
    def _room_for(self, upload: Upload, meta: Mapping[str, str]) -> Iterator[None]:
        """Nobody knows yet who is sending, so addresses share a budget that no gateway call draws on."""
        declared = MOST_IMPORTED_BYTES if "HTTP_TRANSFER_ENCODING" in meta else declared_length(meta)
        # Django moves a larger body to a file.
        size = declared and BYTES_PER_UPLOAD + min(declared, settings.FILE_UPLOAD_MAX_MEMORY_SIZE)
        holder = Holder(client_address(meta), pays=False)
        try:
            self.uploads.take(holder, size, or_refuse=size > 0)
        except Refusal as refusal:
            upload.refusal, size = refusal, 0
        try:
            yield
        finally:
            self.uploads.give_back(holder, size)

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
