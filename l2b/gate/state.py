"""What the gate has found out about one call so far."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property

from l2b.evaluation.decisions import UNKNOWN
from l2b.reuse import stored
from l2b.formats.responses import ResponseBody
from l2b.gate.clues import Clue
from l2b.gate.endpoints import Endpoint
from l2b.gate.facts import Facts
from l2b.policy import Mode, State, Terms
from l2b.counting.buffer import Outcome
from ratelimits.auth.callers import Caller
from ratelimits.errors import Refusal
from ratelimits.limits.meters import Admission
from ratelimits.core.redis import Command
from ratelimits.core.redis import RedisUnavailable
from ratelimits.core.redis import request_redis


class CallState:
    caller: Caller
    response: HttpResponse
    status: int
    terms: Terms | None = None
    refusal: Refusal | None = None  # where the response is L2B's own
    watched_carriers: bytes | None = None
    readings: Sequence[Facts] = ()
    clues: Sequence[Clue] = ()
    is_in_doubt = False  # the upstream may take the call to be about another carrier than `carrier`
    suspects: Collection[str] = ()  # where there are several, each is counted unless the response tells

    def __init__(self, request: HttpRequest, endpoint: Endpoint, path: Mapping[str, Any]) -> None:
        self.request = request
        self.endpoint = endpoint
        self.path = path
        self.now = time.time()
        self.is_search = False
        self.is_watched = False  # in WARNING or CONTROL
        self.carrier = ""
        self.decision = UNKNOWN
        self.admission: Admission | None = None
        self.outcome: Outcome | None = None  # stays None for a replay, and for a call that was refused

    @property
    def is_controlled(self) -> bool:
        """The rule must enforce now, and have done so when the client was judged and warned."""
        decision, terms = self.decision, self.terms
        if decision.state != State.CONTROL or self.endpoint.commits or terms is None:
            return False
        return terms.mode == decision.mode == Mode.ENFORCE

    @cached_property
    def answer(self) -> ResponseBody:
        return ResponseBody(self.response)

    @cached_property
    def fingerprint(self) -> bytes:
        return stored.fingerprint(self.request, self.endpoint.ignore_fields)

    @staticmethod
    def send(commands: list[Command]) -> list[Any]:
        """For commands that the call can do without."""
        try:
            return request_redis.exchange(commands) if commands else []
        except RedisUnavailable:
            return []
