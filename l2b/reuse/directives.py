"""What a request's and a response's headers say about keeping and sharing a result."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from l2b.formats.messages import Headers

LOCATIONS = frozenset([b"location", b"content-location"])  # which may hold the Host that a partner sent
READ = LOCATIONS | {b"cache-control", b"vary", b"set-cookie", b"age"}
LONGEST_NUMBER, MOST_SECONDS = 10, 10**8


class Wishes(NamedTuple):
    """A partner's."""

    oldest: float = math.inf  # below zero, only a live answer will do
    no_store: bool = False


class Permission(NamedTuple):
    """An upstream's."""

    obstacle: str = ""  # to keeping it
    is_private: bool = False
    vary: frozenset[str] = frozenset()
    age: int = 0


ANY, FREE = Wishes(), Permission()


def wishes_in(meta: Mapping[str, Any]) -> Wishes:
    header = meta.get("HTTP_CACHE_CONTROL") or meta.get("HTTP_PRAGMA")
    return _wishes(header) if header else ANY


@lru_cache(maxsize=64)
def _wishes(header: str) -> Wishes:
    directives = _parsed(header)
    if "no-cache" in directives or "no-store" in directives:
        return Wishes(-1, "no-store" in directives)
    return Wishes(_number(directives["max-age"]) or -1) if "max-age" in directives else ANY


def permission_in(headers: Headers) -> Permission:
    found: dict[bytes, str] = {}
    for name, value in headers:
        if name in READ:
            found[name] = f"{found.get(name, '')},{value.decode('latin-1')}"
    if not found:
        return FREE
    directives, vary = _parsed(found.get(b"cache-control", "")), _parsed(found.get(b"vary", ""))
    obstacles = {
        "Set-Cookie": b"set-cookie" in found,
        "no-store": "no-store" in directives,
        "Vary": "*" in vary or "x-request-id" in vary,
    }
    return Permission(
        next((name for name, is_there in obstacles.items() if is_there), ""),
        "private" in directives or "x-l2b-client" in vary or not LOCATIONS.isdisjoint(found),
        frozenset(vary),
        max(map(_number, _parsed(found.get(b"age", ""))), default=0),
    )


def _parsed(header: str) -> dict[str, str]:
    parts = (each.partition("=") for each in header.lower().split(",") if each.strip())
    return {name.strip(): value.strip(' \t"') for name, _, value in parts}


def _number(text: str) -> int:
    return min(int(text[:LONGEST_NUMBER]), MOST_SECONDS) if text.isdecimal() else 0
