"""What logs and metrics know of a request."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from random import randbytes
from time import perf_counter

from django.http import HttpRequest

from l2b.formats.messages import in_braces

UNLISTED = "unlisted"


@dataclass(slots=True)
class Trace:
    method: str
    path: str  # never shown: a caller chooses it, and it may be secret
    route: str = ""
    client: str = ""
    request: HttpRequest | None = None  # Django finds its route and its client on the way
    # An id is no secret, and the system's randomness would cost a system call.
    id: str = field(default_factory=lambda: randbytes(16).hex())
    started: float = field(default_factory=perf_counter)

    def route_name(self) -> str:
        if self.request is None:
            return self.route
        if (view := self.request.resolver_match) is None:
            return "/static/" if self.path.startswith("/static/") else UNLISTED
        return UNLISTED if view.app_name == "l2b_gateway" else in_braces(view.route)

    def client_code(self) -> str | None:
        caller = getattr(self.request, "l2b", None)
        return caller.client if caller else self.client or None


current_trace: ContextVar[Trace | None] = ContextVar("current_trace", default=None)
