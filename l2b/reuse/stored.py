"""Telling that two requests are the same, and keeping a response to answer the second with."""

import hashlib
import json
import re
from collections.abc import Set
from contextlib import suppress
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import orjson
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.http.response import ResponseHeaders

from l2b.conf import conf
from l2b.gate import bodies
from ratelimits.errors import Refusal

KEPT_HEADERS = ("Content-Type", "Content-Encoding", "Content-Language", "Location")
LONG_NUMBER = re.compile(rb"[:,\[]\s*-?\d{19}")


def fingerprint(request: HttpRequest, ignore: Set[str] = frozenset()) -> bytes:
    """A keyed digest of method, path, query and body that ignores key order and the given fields."""
    return _digest(_canonical(request, ignore), settings.SECRET_KEY)


def former_fingerprints(request: HttpRequest) -> list[bytes]:
    """What may have been stored for it: under an earlier SECRET_KEY, or with a body that was not read."""
    forms = _canonical(request, frozenset()), _target(request, frozenset()) + bodies.request_body(request)
    secrets = settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS
    return [_digest(form, secret) for form in forms for secret in secrets]


def _canonical(request: HttpRequest, ignore: Set[str]) -> bytes:
    try:
        body = _canonical_json(request, ignore)
    except Refusal:
        body = bodies.request_body(request)
    return _target(request, ignore) + body


def _target(request: HttpRequest, ignore: Set[str]) -> bytes:
    query = parse_qsl(request.META.get("QUERY_STRING", ""), keep_blank_values=True, errors="backslashreplace")
    query = sorted((pair for pair in query if pair[0] not in ignore), key=itemgetter(0))
    return orjson.dumps([request.method, request.path, query])


def _canonical_json(request: HttpRequest, ignore: Set[str]) -> bytes:
    document = bodies.request_json(request)
    document = _without(document, ignore) if ignore else document
    # orjson writes no whole number past 64 bits.
    if not LONG_NUMBER.search(bodies.plain_body(request)):
        with suppress(orjson.JSONEncodeError):
            return orjson.dumps(document, option=orjson.OPT_SORT_KEYS)
    return json.dumps(document, sort_keys=True).encode()


def _digest(message: bytes, secret: str) -> bytes:
    return hashlib.blake2b(message, key=_key(secret), digest_size=20).digest()


def _without(value: Any, fields: Set[str], parent: str = "") -> Any:
    """A field is a top-level name, or a dotted path that passes through lists."""
    if isinstance(value, list):
        return [_without(item, fields, parent) for item in value]
    if isinstance(value, dict):
        return {
            name: _without(item, fields, f"{parent}{name}.")
            for name, item in value.items()
            if parent + name not in fields
        }
    return value


@cache
def _key(secret: str) -> bytes:
    return hashlib.sha256(f"l2b.fingerprint{secret}".encode()).digest()


class StoredResponse(NamedTuple):
    status: int
    headers: dict[str, str]
    stored_at: float
    body: bytes

    @classmethod
    def of(cls, response: HttpResponse, now: float) -> "StoredResponse":
        headers = {name: response[name] for name in KEPT_HEADERS if name in response}
        return cls(response.status_code, headers, now, response.content)

    @classmethod
    def unpack(cls, packed: bytes) -> "StoredResponse":
        head, _, body = packed.partition(b"\n")
        status, headers, stored_at = orjson.loads(head)
        return cls(status, headers, stored_at, body)

    def pack(self) -> bytes:
        return orjson.dumps([self.status, self.headers, self.stored_at]) + b"\n" + self.body

    def response_to(self, request: HttpRequest) -> HttpResponse:
        response = HttpResponse(self.body, status=self.status)
        response.headers = ResponseHeaders(self.headers)
        if bodies.is_gzip(response.get("Content-Encoding")) and not bodies.accepts_gzip(request):
            try:
                response.content = bodies.gunzip(self.body, conf.max_response_bytes)
                del response["Content-Encoding"]
            except bodies.CannotGunzip:
                pass  # it is served as the upstream sent it
        return response
