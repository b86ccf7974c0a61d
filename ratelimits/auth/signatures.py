"""Checking a request's signature."""

import hmac
import re
import string
from collections.abc import Iterator, Mapping
from itertools import chain, combinations, islice
from typing import Any
from urllib.parse import quote

from ratelimits.errors import Error, Refusal

TOLERANCE_SECONDS = 300

HEADERS = {
    "HTTP_X_KEY_ID": (re.compile(r"\w{1,32}", re.ASCII), "X-Key-Id, the <id> in dt_live_<id>_<secret>"),
    "HTTP_X_TIMESTAMP": (re.compile(r"[0-9]{1,11}"), "X-Timestamp, the Unix time in whole seconds"),
    "HTTP_X_NONCE": (re.compile(r"[\x20-\x7e]{1,128}"), "X-Nonce, 1 to 128 ASCII characters, new each time"),
    "HTTP_X_SIGNATURE": (re.compile(r"[0-9a-fA-F]{64}"), "X-Signature, the HMAC-SHA256 as 64 hex digits"),
}

# Clients differ on whether to escape these in a path. Left bare, the others would change its meaning.
MAY_BE_BARE = frozenset(string.punctuation) - frozenset("%?#/-._")
MAX_MIXED_SPELLINGS = 30
ESCAPE = re.compile(r"%[0-9A-F]{2}")


class SignedRequest:
    def __init__(self, method: str, path: str, raw_path: str, meta: Mapping[str, Any], now: float) -> None:
        self.key_id, self.timestamp, self.nonce, self.signature = (_header(meta, name) for name in HEADERS)
        self._method, self._path, self._raw_path, self._query = (
            method,
            path,
            raw_path,
            meta.get("QUERY_STRING"),
        )
        self.valid_until = int(self.timestamp) + TOLERANCE_SECONDS + 1
        if abs(int(now) - int(self.timestamp)) > TOLERANCE_SECONDS:
            raise Refusal(
                Error.INVALID_SIGNATURE,
                f"X-Timestamp must be within {TOLERANCE_SECONDS} s of the server's time, {int(now)}. "
                "Check your clock, and sign each attempt afresh.",
            )

    def was_signed_with(self, secret: bytes, body_hash: str) -> bool:
        given = bytes.fromhex(self.signature)
        return any(
            hmac.compare_digest(hmac.digest(secret, self._text(target, body_hash).encode(), "sha256"), given)
            for target in self._targets()
        )

    def describe_mismatch(self, body_hash: str) -> str:
        text = self._text(next(self._targets()), body_hash)
        return f"X-Signature does not match. Sign these five lines with the whole key:\n{text}"

    def _text(self, target: str, body_hash: str) -> str:
        return f"{self._method}\n{target}\n{self.timestamp}\n{self.nonce}\n{body_hash}"

    def _targets(self) -> Iterator[str]:
        """What the path with its query may have been as signed, the likeliest first.

        WSGI gives only the decoded path, and HTTP clients respell one. Each spelling here means the same
        path, so accepting any of them never lets a signature stand for a different request.
        """
        respelled = () if "%2f" in self._raw_path.lower() else _spellings(self._path)
        for path in filter(None, chain([self._raw_path], respelled)):
            yield from [f"{path}?{self._query}"] if self._query else [path, f"{path}?"]


def _header(meta: Mapping[str, Any], name: str) -> str:
    pattern, description = HEADERS[name]
    value: str = meta.get(name, "")
    if not pattern.fullmatch(value):
        raise Refusal(Error.INVALID_SIGNATURE, f"A signed request needs {description}.")
    return value


def _spellings(path: str) -> Iterator[str]:
    for bare in _choices(sorted(MAY_BE_BARE.intersection(path))):
        spelling = quote(path, safe=f"/{bare}")
        if "~" not in bare:
            spelling = spelling.replace("~", "%7E")  # `quote` never escapes it
        yield spelling
        if "%" in spelling:
            yield ESCAPE.sub(lambda escape: escape[0].lower(), spelling)


def _choices(characters: list[str]) -> Iterator[str]:
    """Which characters were left bare: all, none, then some. That is every mix of up to five."""
    yield "".join(characters)
    if characters:
        yield ""
        mixes = (mix for size in range(1, len(characters)) for mix in combinations(characters, size))
        yield from map("".join, islice(mixes, MAX_MIXED_SPELLINGS))
