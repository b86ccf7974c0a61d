"""Between Django's requests and responses and the gate's."""

from collections.abc import Collection, Mapping
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse

from l2b.conf import conf
from l2b.formats import requests
from l2b.formats.messages import Headers, Reply, Request, in_braces
from ratelimits.core import compat
from ratelimits.errors import Error, Refusal


def request_of(request: HttpRequest, route: str, arguments: Mapping[str, Any]) -> Request:
    raw_path = request.scope.get("raw_path") or b"" if hasattr(request, "scope") else b""
    if arguments:
        # Expressions know only JSON's types, and would find no reference or token in a UUID.
        arguments = {
            name: str(value) if isinstance(value, UUID) else value for name, value in arguments.items()
        }
    return Request(
        request.method or "",
        request.path,
        raw_path.decode("latin-1"),
        in_braces(route),
        arguments,
        request.META,
    )


def body_of(request: HttpRequest) -> bytes:
    """The body as sent. The view can still read it afterwards."""
    meta, limit = request.META, conf.max_request_bytes
    length = requests.declared_length(meta)
    if length > limit:
        raise requests.too_large()
    if (
        not length
        and "HTTP_TRANSFER_ENCODING" in meta
        and "wsgi.input" in meta
        and not meta.get("wsgi.input_terminated")
    ):
        raise Refusal(Error.INVALID_REQUEST, "This server cannot read a chunked body. Send Content-Length.")
    try:
        body = compat.read_body(request, limit + 1)
    except OSError:
        raise requests.cut_short() from None
    if len(body) != length:
        if len(body) > limit:
            raise requests.too_large()
        if len(body) < length:
            raise requests.cut_short()
        meta["CONTENT_LENGTH"] = str(len(body))  # DRF reads no body that declares no length
    return body


def reply_of(
    response: Any, *, is_read: bool = True, is_kept: bool = False, has_failed: bool = False
) -> Reply:
    refusal: Refusal | None = getattr(response, "l2b_refusal", None)
    status, has_failed = response.status_code, has_failed or refusal is not None
    carriers = response.headers.get("X-L2B-Carriers")
    if carriers is not None:
        del response["X-L2B-Carriers"]
    if not (is_kept or (is_read and not response.streaming)):
        return Reply(status, (), None, refusal, has_failed, carriers, response)
    if response.streaming:
        response.streaming_content = [body := b"".join(response)]
    else:
        body = response.content
    headers = [*headers_of(response), (b"set-cookie", b"")] if response.cookies else headers_of(response)
    return Reply(status, headers, body, refusal, has_failed, carriers, response)


def headers_of(response: HttpResponse) -> Headers:
    return [(name.lower().encode(), value.encode("latin-1")) for name, value in response.items()]


def response_of(reply: Reply, request: HttpRequest) -> HttpResponse:
    if reply.source is not None:
        source: HttpResponse = reply.source
        return source
    if reply.refusal:
        return reply.refusal.response(request)
    response = HttpResponse(reply.body, status=reply.status)
    del response["Content-Type"]
    for name, value in reply.headers:
        response[name.decode().title()] = value.decode("latin-1")
    return response


def tell_view_to_skip(request: HttpRequest, carriers: Collection[str]) -> None:
    """As an upstream is told, in a header that the partner cannot forge."""
    request.META.pop("HTTP_X_L2B_SKIP_CARRIERS", None)
    if carriers:
        request.META["HTTP_X_L2B_SKIP_CARRIERS"] = ",".join(sorted(carriers))
    vars(request).pop("headers", None)  # a cached property
