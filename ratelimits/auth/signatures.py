"""Checking a request's signature."""

import hashlib
import hmac
import re
import string
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import combinations, islice
from urllib.parse import quote

from django.http import HttpRequest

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
    def __init__(self, request: HttpRequest, now: float, read_body: Callable[[HttpRequest], bytes]) -> None:
        self.request = request
        self.read_body = read_body
        self.key_id, self.timestamp, self.nonce, self.signature = (_header(request, name) for name in HEADERS)
        self.valid_until = int(self.timestamp) + TOLERANCE_SECONDS + 1
        if abs(int(now) - int(self.timestamp)) > TOLERANCE_SECONDS:
            raise Refusal(
                Error.INVALID_SIGNATURE,
                f"X-Timestamp must be within {TOLERANCE_SECONDS} s of the server's time, {int(now)}. "
                "Check your clock, and sign each attempt afresh.",
            )

    def was_signed_with(self, secret: bytes) -> bool:
        given = bytes.fromhex(self.signature)
        return any(
            hmac.compare_digest(hmac.digest(secret, self._text(target).encode(), "sha256"), given)
            for target in targets(self.request)
        )

    def describe_mismatch(self) -> str:
        text = self._text(next(targets(self.request)))
        return f"X-Signature does not match. Sign these five lines with the whole key:\n{text}"

    def _text(self, target: str) -> str:
        return f"{self.request.method}\n{target}\n{self.timestamp}\n{self.nonce}\n{self._body_hash}"

    @cached_property
    def _body_hash(self) -> str:
        return hashlib.sha256(self.read_body(self.request)).hexdigest()


def _header(request: HttpRequest, name: str) -> str:
    pattern, description = HEADERS[name]
    value: str = request.META.get(name, "")
    if not pattern.fullmatch(value):
        raise Refusal(Error.INVALID_SIGNATURE, f"A signed request needs {description}.")
    return value


def targets(request: HttpRequest) -> Iterator[str]:
    """What the path with its query may have been as sent, the likeliest first.

    WSGI keeps the query as sent, but gives only the decoded path. Each spelling here decodes to that path,
    so accepting any of them never lets a signature stand for a different request.
    """
    query = request.META.get("QUERY_STRING")
    for path in _spellings(request.path):
        if query:
            yield f"{path}?{query}"
        else:
            yield from (path, f"{path}?")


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
