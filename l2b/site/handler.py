import time
from typing import Any

from django.core.handlers.wsgi import WSGIHandler, WSGIRequest
from django.http import HttpResponseBase

from ratelimits.errors import Error, Refusal

UNREADABLE = "The Content-Type header cannot be read, or the query cannot be read in its charset."


class Request(WSGIRequest):
    """Django parses Content-Type before any middleware runs, where an exception would be a bare 500."""

    is_readable = True

    def __init__(self, environ: dict[str, Any]) -> None:
        try:
            super().__init__(environ)
            if self.encoding:
                b"\xff".decode(self.encoding, "replace")  # not every codec is a charset
        except Exception:  # noqa: BLE001  # each codec fails in its own way
            self.is_readable = False
            super().__init__(environ | {"CONTENT_TYPE": ""})


class Handler(WSGIHandler):
    request_class = Request

    def __init__(self) -> None:
        super().__init__()
        self.in_flight: set[Request] = set()

    def get_response(self, request: Request) -> HttpResponseBase:  # type: ignore[override]
        if not request.is_readable:
            return Refusal(Error.INVALID_REQUEST, UNREADABLE).response(request)
        self.in_flight.add(request)
        try:
            return super().get_response(request)
        finally:
            self.in_flight.remove(request)

    def drain(self) -> None:
        """The server waits only for callers who are still there, but a payment goes on without its caller."""
        while self.in_flight:
            time.sleep(0.05)
