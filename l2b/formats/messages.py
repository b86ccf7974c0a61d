"""A request and a reply as the gate sees them, whichever server or driver they came through."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ratelimits.core.headers import meta_name
from ratelimits.errors import Refusal

Headers = Sequence[tuple[bytes, bytes]]  # names are in lower case


@dataclass(slots=True)
class Request:
    method: str
    path: str
    raw_path: str  # empty under WSGI, which hides it
    route: str  # the path with {name} for each parameter, so it holds nothing that the partner wrote
    parameters: Mapping[str, Any]
    meta: Mapping[str, Any]  # the headers, QUERY_STRING and REMOTE_ADDR, named as in Django's `request.META`


@dataclass(slots=True)
class Reply:
    sent_status: int
    headers: Headers = ()
    body: bytes | None = None  # None if it was not read
    refusal: Refusal | None = None  # where it is L2B's own. The driver renders that
    has_failed: bool = False  # the handler gave no response of its own
    carriers: str | None = None  # its X-L2B-Carriers, which the partner does not get
    source: Any = None  # the driver's own response, which it sends in place of the above

    @classmethod
    def refusing(cls, refusal: Refusal) -> "Reply":
        # A traceback would hold its locals, and so the request's body.
        return cls(refusal.http_status, refusal=refusal.with_traceback(None), has_failed=True)

    @property
    def status(self) -> int:
        """A project's error renderer may send every refusal as a 200."""
        return self.refusal.http_status if self.refusal else self.sent_status

    def header(self, name: bytes) -> str:
        for key, value in self.headers:
            if key == name:
                return value.decode("latin-1")
        return ""


def header_key(name: str) -> str:
    """Where `Request.meta` has a header. One with an underscore never passes for the one with a hyphen."""
    return f"HTTP_{name.lower()}" if "_" in name else meta_name(name)


@lru_cache(maxsize=4096)
def in_braces(route: str) -> str:
    """Django's `orders/<str:id>`, as a gateway route would spell it."""
    return "/" + re.sub(r"(?<!\?P)<(?:\w+:)?(\w+)>", r"{\1}", route)
