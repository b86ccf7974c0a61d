"""Reading bodies, within the stated limits. They hold cards and passports: never log or store a request's."""

import gzip
import zlib
from io import BytesIO
from typing import Any

import orjson
from django.http import HttpRequest, HttpResponse, UnreadablePostError

from l2b.conf import conf
from ratelimits.errors import Error, Refusal

NOT_GZIP = (OSError, EOFError, zlib.error)


class TooLarge(Exception):
    pass


def request_body(request: HttpRequest) -> bytes:
    """The body as sent. The view can still read it afterwards."""
    if hasattr(request, "_body"):
        return request.body
    meta, limit = request.META, conf.max_request_bytes
    declared = meta.get("CONTENT_LENGTH") or ""
    if declared.isdecimal() and int(declared) > limit:
        raise _too_large()
    # Django would read a chunked WSGI body as empty, because it declares no length.
    stream = meta["wsgi.input"] if not declared and meta.get("wsgi.input_terminated") else request
    try:
        body: bytes = stream.read(limit + 1)
    except (UnreadablePostError, OSError):
        raise Refusal(Error.INVALID_REQUEST, "The request body was cut short. Send it again.") from None
    if len(body) > limit:
        raise _too_large()
    meta["CONTENT_LENGTH"] = str(len(body))
    request._body, request._stream = body, BytesIO(body)
    return body


def request_json(request: HttpRequest) -> Any:
    """The body as JSON, or None for an empty one."""
    body = request_body(request)
    if not body:
        return None
    if encoding := request.META.get("HTTP_CONTENT_ENCODING"):
        body = _decode_request(body, encoding.strip().lower())
    try:
        document = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        if request.content_type and "json" not in request.content_type:
            message = f"This endpoint reads JSON, not {request.content_type}. Send application/json."
            raise Refusal(Error.UNSUPPORTED_MEDIA_TYPE, message) from None
        message = f"The body is not valid JSON: {error.msg}, at line {error.lineno}, column {error.colno}."
        raise Refusal(Error.INVALID_REQUEST, message) from None
    depth = conf.max_json_depth
    if body.count(b"{") + body.count(b"[") > depth and _is_deeper(document, depth):
        raise Refusal(Error.INVALID_REQUEST, f"The JSON body nests more than {depth} deep. Flatten it.")
    return document


def response_json(response: HttpResponse) -> Any:
    """The body as JSON, or None if it is anything else."""
    if response.streaming:
        return None
    try:
        body = response.content
        if is_gzip(response.get("Content-Encoding")):
            body = gunzip(body, conf.max_response_bytes)
        return orjson.loads(body)
    except (orjson.JSONDecodeError, TooLarge, *NOT_GZIP):
        return None


def is_gzip(content_encoding: str | None) -> bool:
    return content_encoding is not None and content_encoding.lower() in ("gzip", "x-gzip")


def accepts_gzip(request: HttpRequest) -> bool:
    weights = {}
    for item in request.META.get("HTTP_ACCEPT_ENCODING", "").lower().replace(" ", "").split(","):
        coding, _, weight = item.partition(";q=")
        weights[coding] = not weight or bool(weight.strip("0."))
    return weights.get("gzip", weights.get("*", False))


def gunzip(compressed: bytes, limit: int) -> bytes:
    with gzip.open(BytesIO(compressed)) as stream:
        plain = stream.read(limit + 1)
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
    except NOT_GZIP:
        raise Refusal(Error.INVALID_REQUEST, "Content-Encoding says gzip, but the body is not.") from None


def _is_deeper(document: Any, depth: int) -> bool:
    level = [document] if isinstance(document, dict | list) else []
    for _ in range(depth):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    return bool(level)


def _too_large() -> Refusal:
    return Refusal(
        Error.REQUEST_TOO_LARGE, f"The request body is over the limit of {conf.max_request_bytes} bytes."
    )
