"""One call's way through the gate.

admit:   key → address and scope → carrier → limits and decision (one round trip) → idempotency → control
handler: the upstream or the view
settle:  idempotency → tokens, degraded result and search given back (one round trip, if any) → ledger
         → count → headers
"""

import logging
import time
from collections.abc import Callable

from django.core.handlers.exception import response_for_exception
from django.http import HttpRequest, HttpResponse

from l2b.counting import repeats
from l2b.expressions import is_true
from l2b.gate import bodies
from l2b.gate import booking
from l2b.gate import charging
from l2b.gate import clues
from l2b.gate import control
from l2b.gate import facts
from l2b.gate import headers
from l2b.gate import idempotency
from l2b.gate import learning
from l2b.gate.state import CallState
from l2b.counting.buffer import Outcome
from l2b.counting.buffer import call_counts
from ratelimits.auth.callers import Caller
from ratelimits.core.database import return_to_pool
from ratelimits.errors import Error, NotSent, Refusal
from ratelimits.auth.keyring import keyring

logger = logging.getLogger("l2b.gate")


class Call(CallState):
    claim: idempotency.Claim | None = None
    attempt: booking.Attempt | None = None
    went_live = False
    raised = False  # the handler gave no response of its own

    def run(self, handler: Callable[[HttpRequest], HttpResponse]) -> HttpResponse:
        if (answer := self.admit()) is not None:
            return answer
        try:
            response = handler(self.request)
        except Refusal as refusal:
            response = refusal.response(self.request)
        except Exception as error:  # noqa: BLE001
            self.raised, response = True, response_for_exception(self.request, error)
        return self.settle(response)

    # Before the handler

    def admit(self) -> HttpResponse | None:
        """The gate's own answer, or None if the call goes live. Then `settle` must follow."""
        request, endpoint = self.request, self.endpoint
        try:
            headers.check_length(request.META)
            caller = self.identify()
            caller.check_address(request.META)
        except Refusal as refusal:
            return refusal.response(request)
        self.caller = request.l2b = caller  # type: ignore[attr-defined]
        try:
            answer = self._answer_from_the_gate()
        except Refusal as refusal:
            if self.admission is None:
                charging.read_meters(self)
            answer = refusal.response(request)
        if answer is not None:
            return self._finish(answer)
        if endpoint.booking:
            self.attempt = booking.Attempt(self, endpoint.booking)
        self.went_live = True
        return None

    def identify(self) -> Caller:
        return keyring.identify(self.request, self.now, bodies.request_body)

    def _answer_from_the_gate(self) -> HttpResponse | None:
        caller, endpoint = self.caller, self.endpoint
        caller.check_access(endpoint.scope)
        if caller.is_sandbox and not endpoint.handles_sandbox:
            raise Refusal(Error.SCOPE_DENIED, "This endpoint has no sandbox. Call it with a live key.")
        if endpoint.metered and bodies.is_heavy(self.request.META):
            charging.check_first(self)
        self._read_request()
        key = endpoint.honours_key and idempotency.key_of(self.request, required=endpoint.requires_key)
        if key or endpoint.booking:
            return_to_pool()
        charging.charge(self, request=endpoint.metered, search=self.is_search)
        if key and (replay := self._claim(key)) is not None:
            return replay
        if self.is_watched and (answer := control.answer(self)) is not None:
            if self.claim:
                self.claim.free()
            return answer
        return None

    def _read_request(self) -> None:
        endpoint = self.endpoint
        try:
            self.readings = readings = facts.read(endpoint, self.request, self.path)
        except Refusal:
            # Reading a body costs us the same whether or not it turns out to be any good.
            charging.charge(self, request=endpoint.metered, search=False)
            raise
        if endpoint.is_search:
            when = endpoint.search_when
            self.is_search = when is None or any(map(is_true, map(when.search, readings)))
        if endpoint.token or endpoint.carrier:
            self.clues = clues.find(endpoint, readings, self.caller.is_sandbox)

    def _claim(self, key: str) -> HttpResponse | None:
        """Returns the original response if the key has been used before."""
        claim = idempotency.Claim(self, key)
        try:
            replay = claim.take()
        except Refusal:
            self.send(charging.give_back(self))
            raise
        if replay is None:
            self.claim = claim
        else:
            self.response = replay
            self._learn(succeeded=False)
        return replay

    # After the handler

    def settle(self, response: HttpResponse) -> HttpResponse:
        endpoint, self.response, self.now = self.endpoint, response, time.time()
        self.refusal = getattr(response, "l2b_refusal", None)
        # A project's error renderer may send every refusal as a 200.
        self.status = self.refusal.http_status if self.refusal else response.status_code
        succeeded = self._has_succeeded()
        self.outcome = Outcome.LIVE if succeeded else Outcome.FAILED
        if self.claim or endpoint.commits:
            _without_fail(return_to_pool)
        if self.claim:
            _without_fail(self._end_claim, self.claim)
        if endpoint.learns_tokens or not succeeded or self.is_watched or self.caller.is_sandbox:
            _without_fail(self._learn, succeeded)
        if self.attempt:
            _without_fail(self.attempt.end, self, succeeded)
        if endpoint.cancellation and succeeded:
            _without_fail(booking.cancel, self, endpoint.cancellation)
        return self._finish(response)

    def _has_succeeded(self) -> bool:
        """A partner can ask for a reply that L2B cannot read, or for a 304, so both count."""
        if not 200 <= self.status < 300:
            return self.status == 304
        success = self.endpoint.success
        return success is None or self.answer.verdict(success) is not False

    def _end_claim(self, claim: idempotency.Claim) -> None:
        """A 500 that the handler chose to send is an answer. One made from its failure is not."""
        if isinstance(self.refusal, NotSent) or (self.status == 429 and not booking.leaves_it_open(self)):
            claim.free()
        elif (self.raised or self.refusal) and self.status >= 500:
            claim.abandon()
        else:
            claim.answer(self.response)

    def _learn(self, succeeded: bool) -> None:
        self.send(learning.learn(self, succeeded))

    # For every answer to an authenticated call

    def _finish(self, response: HttpResponse) -> HttpResponse:
        caller, action, outcome = self.caller, self.endpoint.action, self.outcome
        if self.admission:
            headers.add_limits(response, caller.meter, self.admission)
        if action and self.carrier:
            headers.add_decision(response, self.decision, outcome)
        if action and outcome:
            for carrier in self.suspects if self.went_live and self.suspects else [self.carrier]:
                call_counts.count(caller.account_id, carrier, action, outcome, self.now)
            if self.is_watched:
                repeats.note(caller.account_id, caller.key_id, self.carrier, action, self.fingerprint, self.now)
        return response


def _without_fail(step: Callable[..., object], *arguments: object) -> None:
    """The handler has acted, so no fault of ours may change the partner's answer or skip a later step."""
    try:
        step(*arguments)
    except Exception:
        logger.exception("The gate failed in %s, and the call was answered all the same.", step.__name__)
