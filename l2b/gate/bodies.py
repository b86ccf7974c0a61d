"""Reading bodies, within the stated limits. They hold cards and passports: never log or store a request's."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

import orjson
from django.http import HttpRequest
from isal import igzip, igzip_lib

from l2b.conf import conf
from l2b.formats import documents
from ratelimits.errors import Error, Refusal

HEAVY_DIGITS = 5  # a length of 100,000 bytes or more


class CannotGunzip(Exception):
    pass


class TooLarge(CannotGunzip):
    pass


def request_body(request: HttpRequest) -> bytes:
    """The body as sent. The view can still read it afterwards."""
    state = request.__dict__
    if "_l2b_body" in state:
        return request.body
    declared, limit = request.META.get("CONTENT_LENGTH"), conf.max_request_bytes
    length = int(declared) if declared and declared.isdecimal() else 0
    if length > limit:
        raise _too_large()
    try:
        # Earlier middleware may have read it.
        if state.get("_read_started") and declared:
            body = request.body
        else:
            body = request._stream.read(limit + 1) if declared else _read_undeclared(request, limit + 1)
    except OSError:
        raise _cut_short() from None
    if len(body) != length:
        if len(body) > limit:
            raise _too_large()
        if len(body) < length:
            raise _cut_short()
        # DRF reads no body that declares no length.
        request.META["CONTENT_LENGTH"] = str(len(body))
    state["_l2b_body"] = state["_body"] = body
    state["_stream"], state["_read_started"] = BytesIO(body), True
    return body


def _read_undeclared(request: HttpRequest, size: int) -> bytes:
    """Django would read a chunked WSGI body as empty, because it declares no length."""
    meta = request.META
    if meta.get("wsgi.input_terminated"):
        return bytes(meta["wsgi.input"].read(size))
    if "wsgi.input" in meta and "HTTP_TRANSFER_ENCODING" in meta:
        raise Refusal(Error.INVALID_REQUEST, "This server cannot read a chunked body. Send Content-Length.")
    return request.body if request._read_started else request.read(size)  # type: ignore[attr-defined]


def is_heavy(meta: Mapping[str, Any]) -> bool:
    """Whether reading the body may cost far more than a round trip to Redis."""
    declared = meta.get("CONTENT_LENGTH") or ""
    return len(declared) > HEAVY_DIGITS or "HTTP_CONTENT_ENCODING" in meta or "HTTP_TRANSFER_ENCODING" in meta


def check_limits(request: HttpRequest) -> None:
    """For a body that only the handler reads, and that need not be JSON."""
    body = request_body(request)
    if body and is_gzip(request.META.get("HTTP_CONTENT_ENCODING")):
        body = _decode_request(body, "gzip")
    if body.lstrip()[:1] in (b"{", b"["):
        documents.check_depth(body)


def plain_body(request: HttpRequest) -> bytes:
    body, encoding = request_body(request), request.META.get("HTTP_CONTENT_ENCODING")
    return _decode_request(body, encoding.strip().lower()) if body and encoding else body


def request_json(request: HttpRequest) -> Any:
    """The body as JSON, or None for an empty one."""
    body = plain_body(request)
    if not body:
        return None
    content_type, charset = request.content_type or "", (request.content_params or {}).get("charset", "")
    if charset and documents.is_deceptive(charset):
        message = "Content-Type names a charset that L2B does not read. Send UTF-8."
        raise Refusal(Error.UNSUPPORTED_MEDIA_TYPE, message)
    problem = "it is not in UTF-8, and Content-Type names no other charset"
    for text in () if content_type.startswith("multipart/") else documents.in_utf8(body, charset):
        try:
            return documents.parse(text)
        except orjson.JSONDecodeError as error:
            problem = f"{error.msg}, at line {error.lineno}, column {error.colno}"
    if content_type and "json" not in content_type:
        message = f"This endpoint reads JSON, not {content_type}. Send application/json."
        raise Refusal(Error.UNSUPPORTED_MEDIA_TYPE, message)
    raise Refusal(Error.INVALID_REQUEST, f"The body is not valid JSON: {problem}.")


def is_gzip(content_encoding: str | None) -> bool:
    return content_encoding is not None and content_encoding.lower() in ("gzip", "x-gzip")


def accepts_gzip(request: HttpRequest) -> bool:
    weights = {}
    for item in request.META.get("HTTP_ACCEPT_ENCODING", "").lower().replace(" ", "").split(","):
        coding, _, weight = item.partition(";q=")
        weights[coding] = not weight or bool(weight.strip("0."))
    return weights.get("gzip", weights.get("*", False))


def gunzip(compressed: bytes, limit: int) -> bytes:
    # Inflating is most of what a large search costs the gate, and ISA-L does it twice as fast as zlib.
    try:
        with igzip.open(BytesIO(compressed)) as stream:  # type: ignore[no-untyped-call]
            plain: bytes = stream.read(limit + 1)
    except (OSError, EOFError, igzip_lib.IsalError) as error:  # type: ignore[misc]
        raise CannotGunzip from error
    if len(plain) > limit:
        raise TooLarge
    return plain


def _decode_request(body: bytes, encoding: str) -> bytes:
    if encoding == "identity":
        return body
    if not is_gzip(encoding):
        raise Refusal(Error.UNSUPPORTED_MEDIA_TYPE, "A request body may be plain or gzip, nothing else.")
    try:
        return gunzip(body, conf.max_request_bytes)
    except TooLarge:
        raise _too_large() from None
    except CannotGunzip:
        raise Refusal(Error.INVALID_REQUEST, "Content-Encoding says gzip, but the body is not.") from None


def _cut_short() -> Refusal:
    return Refusal(Error.INVALID_REQUEST, "The request body was cut short. Send it again.")


def _too_large() -> Refusal:
    return Refusal(
        Error.REQUEST_TOO_LARGE, f"The request body is over the limit of {conf.max_request_bytes} bytes."
    )
