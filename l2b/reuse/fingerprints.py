"""Telling that two requests are the same."""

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

from l2b.formats import documents, xml
from l2b.formats.messages import Request
from l2b.formats.requests import RequestBody
from ratelimits.errors import Refusal

LONG_NUMBER = re.compile(rb"[:,\[]\s*-?\d{19}")


class Sameness(NamedTuple):
    format: str
    ignore: frozenset[str]
    headers: tuple[str, ...]  # those that the route reads, named as in `meta`


def of(request: Request, body: RequestBody, sameness: Sameness) -> bytes:
    """A keyed digest of the request that ignores key order, prefixes, spacing and some fields."""
    return digest(form_of(request, body, sameness))


def form_of(request: Request, body: RequestBody, sameness: Sameness) -> bytes:
    return _target(request, sameness) + _canonical(body, sameness)


def former(request: Request, body: RequestBody, sameness: Sameness) -> list[bytes]:
    """What may have been stored for it: under an earlier SECRET_KEY, or with a body that was not read."""
    target, secrets = _target(request, sameness), (settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)
    return [
        digest(target + form, secret) for form in (_canonical(body, sameness), body.raw) for secret in secrets
    ]


def digest(message: bytes, secret: str = "") -> bytes:
    return hashlib.blake2b(message, key=_key(secret or settings.SECRET_KEY), digest_size=20).digest()


def _target(request: Request, sameness: Sameness) -> bytes:
    query = _query(request.meta.get("QUERY_STRING", ""), sameness.ignore)
    headers = map(request.meta.get, sameness.headers)
    return orjson.dumps([request.method, request.path, query, *headers])


def _query(query: str, ignore: Set[str]) -> list[tuple[str, str]]:
    return (
        _in_order(parse_qsl(query, keep_blank_values=True, errors="backslashreplace"), ignore)
        if query
        else []
    )


def _in_order(pairs: list[tuple[str, str]], ignore: Set[str]) -> list[tuple[str, str]]:
    return sorted((pair for pair in pairs if pair[0] not in ignore), key=itemgetter(0))


def _canonical(body: RequestBody, sameness: Sameness) -> bytes:
    ignore = sameness.ignore
    try:
        if sameness.format == "xml":
            # Parsed afresh, as expressions take the namespaces off what they read.
            trees = RequestBody(body.raw, body.meta).xml()
            return orjson.dumps([xml.canonical(tree, ignore) for tree in trees])
        if form := body.form():
            return b"form" + orjson.dumps(_in_order(form, ignore))
        document = body.json()
    except Refusal:
        return body.raw
    if documents.has_repeats(document):
        return body.raw  # parsers differ on which value counts
    document = _without(document, ignore) if ignore else document
    # orjson writes no whole number past 64 bits.
    if not LONG_NUMBER.search(body.plain()):
        with suppress(orjson.JSONEncodeError):
            return orjson.dumps(document, option=orjson.OPT_SORT_KEYS)
    return json.dumps(document, sort_keys=True).encode()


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
