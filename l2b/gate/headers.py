"""Headers: the stated limit on a request's, and those that the gate adds to a response."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from django.http import HttpResponse
from django.http.response import ResponseHeaders

from l2b.conf import conf
from l2b.evaluation.decisions import Decision
from l2b.policy import State
from l2b.counting.buffer import Outcome
from ratelimits.errors import Error, Refusal
from ratelimits.limits.meters import Admission
from ratelimits.limits.meters import Meter


def check_length(meta: Mapping[str, Any]) -> None:
    """All the headers and the query string count together, as they do for most servers."""
    limit, length = conf.max_header_bytes, 0
    # Nearly always even the server's own entries fit, and that is quicker to find out.
    for name, value in meta.items():
        if type(value) is str:
            length += len(name) + len(value)
    if length <= limit:
        return
    headers = (len(name) + len(value) for name, value in meta.items() if name.startswith("HTTP_"))
    if sum(headers) + len(meta.get("QUERY_STRING", "")) + len(meta.get("CONTENT_TYPE", "")) > limit:
        message = f"The headers and the query string are over the limit of {limit} bytes in all."
        raise Refusal(Error.REQUEST_TOO_LARGE, message)


# These write to Django's own store of headers. Its public setter would check six values, all of them
# ours and plain ASCII, at a tenth of the gate's whole cost.


class Headers(ResponseHeaders):
    def items(self) -> Any:
        """The store holds the pairs ready. The usual way looks each one up again."""
        return self._store.values()


def add_limits(response: HttpResponse, meter: Meter, admission: Admission) -> None:
    headers = response.headers
    if type(headers) is ResponseHeaders:
        headers.__class__ = Headers
    store = headers._store
    store["ratelimit"] = "RateLimit", meter.remaining_header(admission)
    store["ratelimit-policy"] = "RateLimit-Policy", meter.policy_header


def add_decision(response: HttpResponse, decision: Decision, outcome: Outcome | None) -> None:
    response.headers._store.update(_decision_headers(decision, outcome))


@lru_cache(maxsize=16_384)
def _decision_headers(decision: Decision, outcome: Outcome | None) -> dict[str, tuple[str, str]]:
    # A header says what happened to this call, so it never says CONTROL.
    if outcome is Outcome.DEGRADED or outcome is Outcome.REJECTED:
        state = outcome.name
    else:
        state = "NORMAL" if decision.state == State.NORMAL else "WARNING"
    headers = {
        "x-l2b-current": decision.current,
        "x-l2b-limit": decision.limit,
        "x-l2b-window-minutes": decision.window_minutes,
        "x-l2b-state": state,
    }
    return {name: (name, value) for name, value in headers.items()}
