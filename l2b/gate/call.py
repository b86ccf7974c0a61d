"""One call's way through the gate.

admit:   key → address and scope → carrier → limits and decision (one round trip) → idempotency → control
handler: the upstream or the view
settle:  idempotency → tokens, degraded result and search given back (one round trip, if any) → ledger
         → count → headers
"""

import time
from collections.abc import Callable

from django.core.handlers.exception import response_for_exception
from django.http import HttpRequest, HttpResponse

from l2b import payments, waste
from l2b.expressions import Expression, is_true
from l2b.gate import bodies, charging, control, heads, idempotency, learning, tokens
from l2b.gate.booking import Attempt, reference_in
from l2b.gate.state import CallState
from l2b.tally import Outcome, tally
from ratelimits.callers import Caller
from ratelimits.errors import Error, Refusal
from ratelimits.keyring import keyring

METHODS_WITH_A_BODY = ("POST", "PUT", "PATCH")


class NotSent(Refusal):
    """Raised by a handler that provably did nothing, unlike one that failed halfway."""


class Call(CallState):
    claim: idempotency.Claim | None = None
    attempt: Attempt | None = None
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
            heads.check_length(request.META)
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
            reference = reference_in(endpoint.booking, self.facts)
            self.attempt = Attempt(caller.account_id, endpoint, reference, self.carrier, self.now)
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
        charging.charge(self, request=endpoint.metered, search=self.is_search)
        if key and (replay := self._claim(key)) is not None:
            return replay
        if self.is_watched and (answer := control.answer(self)) is not None:
            if self.claim:
                self.claim.free()
            return answer
        return None

    def _read_request(self) -> None:
        endpoint, facts = self.endpoint, self.facts
        try:
            if endpoint.reads_body:
                facts["body"] = body = bodies.request_json(self.request)
                if body is None and endpoint.needs_body and self.request.method in METHODS_WITH_A_BODY:
                    raise Refusal(Error.INVALID_REQUEST, "This endpoint reads JSON, and the body is empty.")
                endpoint.spelling.mend(body)
            else:
                bodies.check_limits(self.request)
        except Refusal:
            # Reading a body costs us the same whether or not it turns out to be any good.
            charging.charge(self, request=endpoint.metered, search=False)
            raise
        if endpoint.reads_query:
            facts["query"] = self.request.GET.dict()
        if endpoint.is_search:
            self.is_search = endpoint.search_when is None or is_true(endpoint.search_when.search(facts))
        if endpoint.token:
            self.token = tokens.as_text(endpoint.token.search(facts))
        if endpoint.carrier:
            self.carrier = tokens.known_carrier(endpoint.carrier.search(facts), self.caller.is_sandbox)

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
            self.send(learning.learn(self, succeeded=False))
        return replay

    # After the handler

    def settle(self, response: HttpResponse) -> HttpResponse:
        endpoint, self.response, self.now = self.endpoint, response, time.time()
        self.refusal = getattr(response, "l2b_refusal", None)
        # A project's error renderer may send every refusal as a 200.
        self.status = self.refusal.http_status if self.refusal else response.status_code
        if self.claim:
            self._end_claim(self.claim)
        succeeded = 200 <= self.status < 300 and (
            endpoint.success is None or is_true(self.answer.find(endpoint.success))
        )
        self.outcome = Outcome.LIVE if succeeded else Outcome.FAILED
        if endpoint.teaches or not succeeded or self.is_watched or self.caller.is_sandbox:
            self.send(learning.learn(self, succeeded))
        if endpoint.commits:
            self._tell_ledger(succeeded)
        return self._finish(response)

    def _end_claim(self, claim: idempotency.Claim) -> None:
        """A 500 that the handler chose to send is an answer. One made from its failure is not."""
        if isinstance(self.refusal, NotSent):
            claim.free()
        elif (self.raised or self.refusal) and self.status >= 500:
            claim.abandon()
        else:
            claim.answer(self.response)

    def _tell_ledger(self, succeeded: bool) -> None:
        endpoint, attempt = self.endpoint, self.attempt
        if endpoint.booking and attempt:
            if succeeded:
                attempt.succeeded(self._reference(endpoint.booking), self.carrier, self.now)
            elif self._is_a_clear_no():
                attempt.failed(self.answer, self.carrier, self.now)
            else:
                attempt.lost(self.now)
        if endpoint.cancellation and succeeded:
            reference = self._reference(endpoint.cancellation)
            payments.report(
                payments.News(payments.Kind.CANCELLED, self.caller.account_id, reference, "", self.now)
            )

    def _is_a_clear_no(self) -> bool:
        """A server error is not, and nor is a 2xx that cannot be read."""
        if self.status >= 500:
            return isinstance(self.refusal, NotSent)
        return self.status >= 300 or self.answer.is_json

    def _reference(self, expression: Expression) -> str:
        response = self.answer.document if "response" in expression.names else None
        return reference_in(expression, self.facts | {"response": response})

    # For every answer to an authenticated call

    def _finish(self, response: HttpResponse) -> HttpResponse:
        caller, action, outcome = self.caller, self.endpoint.action, self.outcome
        if self.admission:
            heads.add_limits(response, caller.meter, self.admission)
        if action and self.carrier:
            heads.add_decision(response, self.decision, outcome)
        if action and outcome:
            tally.count(caller.account_id, self.carrier, action, outcome, self.now)
            if self.is_watched:
                waste.note(caller.account_id, caller.key_id, self.carrier, action, self.fingerprint, self.now)
        return response
