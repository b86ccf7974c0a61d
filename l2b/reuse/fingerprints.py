"""Telling that two requests are the same."""

import hashlib
import json
import re
from collections.abc import Set
from contextlib import suppress
from functools import cache
from operator import itemgetter
from typing import Any
from urllib.parse import parse_qsl

import orjson
from django.conf import settings

from l2b.formats.messages import Request
from l2b.formats.requests import RequestBody
from ratelimits.errors import Refusal

LONG_NUMBER = re.compile(rb"[:,\[]\s*-?\d{19}")


def of(request: Request, body: RequestBody, ignore: Set[str] = frozenset()) -> bytes:
    """A keyed digest of method, path, query and body that ignores key order and the given fields."""
    return _digest(_target(request, ignore) + _canonical(body, ignore), settings.SECRET_KEY)


def former(request: Request, body: RequestBody) -> list[bytes]:
    """What may have been stored for it: under an earlier SECRET_KEY, or with a body that was not read."""
    target, secrets = _target(request, frozenset()), (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    return [
        _digest(target + form, secret)
        for form in (_canonical(body, frozenset()), body.raw)
        for secret in secrets
    ]


def _target(request: Request, ignore: Set[str]) -> bytes:
    query = parse_qsl(request.meta.get("QUERY_STRING", ""), keep_blank_values=True, errors="backslashreplace")
    query = sorted((pair for pair in query if pair[0] not in ignore), key=itemgetter(0))
    return orjson.dumps([request.method, request.path, query])


def _canonical(body: RequestBody, ignore: Set[str]) -> bytes:
    try:
        document = body.json()
    except Refusal:
        return body.raw
    document = _without(document, ignore) if ignore else document
    # orjson writes no whole number past 64 bits.
    if not LONG_NUMBER.search(body.plain()):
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
