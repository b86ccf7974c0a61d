"""The few things for which other libraries have no public way. tests/test_compat.py holds them to it."""

import ssl
from contextlib import suppress
from io import BytesIO
from typing import IO, Any

from django.http import HttpRequest, HttpResponse


def read_body(request: HttpRequest, most: int) -> bytes:
    """Up to `most` bytes of the body, which the view can then read again in any way.

    `request.body` would read a chunked WSGI body as empty, and obeys the project's own limit on size.
    """
    state, meta = request.__dict__, request.META
    if meta.get("wsgi.input_terminated") and not meta.get("CONTENT_LENGTH") and not state.get("_body"):
        body = bytes(meta["wsgi.input"].read(most))
    elif state.get("_read_started"):
        return request.body
    else:
        body = request.read(most)
    state["_body"], state["_stream"], state["_read_started"] = body, BytesIO(body), True
    return body


def set_logged(response: HttpResponse, is_logged: bool = True) -> None:
    """Django logs each response of 400 or more that is not marked as logged already."""
    response._has_been_logged = is_logged  # type: ignore[attr-defined]


def forget_tls_errors() -> None:
    """Empty this thread's OpenSSL error queue, as refusing a list of ciphers does.

    Some Pythons leave a dead connection's error there, and then raise it for healthy connections.
    """
    with suppress(ssl.SSLError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("none at all")


def xml_of(sheet: Any) -> IO[bytes]:
    """The source of a worksheet that openpyxl has opened read-only."""
    source: IO[bytes] = sheet._get_source()
    return source
