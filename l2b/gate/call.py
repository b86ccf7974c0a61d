"""One call's way through the gate.

admit:   key → address and scope → carrier → limits and decision (one round trip) → control
handler: the upstream or the view
settle:  tokens, degraded result and search given back (one round trip, if any) → ledger → count → headers
"""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from django.http import HttpRequest, HttpResponse

from l2b import allowances, decisions, payments, slots, waste
from l2b.decisions import UNKNOWN, Decision
from l2b.expressions import is_true
from l2b.gate import bodies, degraded, stored, tokens
from l2b.gate.booking import Attempt, reference_in
from l2b.gate.endpoints import Endpoint
from l2b.policy import Mode, OnMiss, State, Terms
from l2b.rulebook import rulebook
from l2b.tally import Outcome, tally
from ratelimits.addresses import client_address
from ratelimits.callers import Caller
from ratelimits.errors import Error, Refusal
from ratelimits.keyring import keyring
from ratelimits.meters import Admission, Verdict
from ratelimits.mirrors import DATABASE_OUTAGE, watcher
from ratelimits.store import Command, RedisUnavailable, urgent

REJECTED_MESSAGE = "Request rejected by L2B control because no degraded result is available."


class NotSent(Refusal):
    """Raised by a handler that provably did nothing, unlike one that failed halfway."""


class Call:
    caller: Caller
    admission: Admission | None = None
    attempt: Attempt | None = None
    outcome: Outcome | None = None  # stays None for a call that limits or access rules refused
    is_search = False
    token = ""
    carrier = ""
    decision = UNKNOWN
    terms: Terms | None = None
    watched_carriers: bytes | None = None

    def __init__(self, request: HttpRequest, endpoint: Endpoint, path: Mapping[str, Any]) -> None:
        self.request = request
        self.endpoint = endpoint
        self.facts: dict[str, Any] = {"path": path}  # what request expressions see
        self.now = time.time()

    def run(self, handler: Callable[[HttpRequest], HttpResponse]) -> HttpResponse:
        if (answer := self.admit()) is not None:
            return answer
        try:
            response = handler(self.request)
        except Refusal as refusal:
            return self.settle(refusal.response(self.request), was_sent=not isinstance(refusal, NotSent))
        return self.settle(response)

    # Before the handler

    def admit(self) -> HttpResponse | None:
        """The gate's own answer, or None if the call goes live. Then `settle` must follow."""
        request = self.request
        try:
            caller = keyring.identify(request, self.now, bodies.request_body)
            caller.check_address(client_address(request.META))
        except Refusal as refusal:
            return refusal.response(request)
        self.caller = request.l2b = caller  # type: ignore[attr-defined]
        try:
            caller.check_access(self.endpoint.scope)
            if caller.is_sandbox and not self.endpoint.handles_sandbox:
                raise Refusal(Error.SCOPE_DENIED, "This endpoint has no sandbox. Call it with a live key.")
            self._read_request()
            admission = self._charge(request=self.endpoint.metered, search=self.is_search)
            if admission.verdict:
                raise caller.meter.refusal(admission)
            if self.decision.state == State.CONTROL and (answer := self._control()) is not None:
                return self._finish(answer)
        except Refusal as refusal:
            if self.admission is None:
                self._charge(request=False, search=False)
            return self._finish(refusal.response(request))
        if booking := self.endpoint.booking:
            reference = reference_in(booking, self.facts)
            self.attempt = Attempt(caller.account_id, self.endpoint, reference, self.carrier, self.now)
        return None

    def _read_request(self) -> None:
        endpoint, facts = self.endpoint, self.facts
        if endpoint.reads_body:
            facts["body"] = bodies.request_json(self.request)
        elif endpoint.action:
            # A degraded result is found by the body, which the handler would otherwise use up.
            bodies.request_body(self.request)
        if endpoint.reads_query:
            facts["query"] = self.request.GET.dict()
        if endpoint.is_search:
            self.is_search = endpoint.search_when is None or is_true(endpoint.search_when(facts))
        if endpoint.token:
            self.token = tokens.as_text(endpoint.token(facts))
        if endpoint.carrier:
            self.carrier = tokens.known_carrier(endpoint.carrier(facts))

    def _charge(self, *, request: bool, search: bool) -> Admission:
        """Charge the meters, and in the same round trip fetch whatever else this call needs."""
        endpoint, meter, keys = self.endpoint, self.caller.meter, self.caller.redis_keys
        commands = [meter.charge(request=request, search=search)]
        if self.token:
            commands.append(tokens.recall(keys, self.token, self.now, self.carrier, endpoint.action))
        elif self.carrier and endpoint.action:
            commands.append(self._fetch_decision())
        if wants_watched := endpoint.is_search and endpoint.learn:
            commands.append(("HGET", keys.decisions, decisions.WATCHED_CARRIERS))
        try:
            charged, *found = urgent.exchange(commands)
            admission = Admission(*charged)
            if admission.verdict == Verdict.RECOUNT_BOOKINGS:
                admission = self._charge_after_recount(request)
        except RedisUnavailable:
            admission, found = meter.charge_locally(request=request), []
            self.is_search = False  # nothing is known to have been charged, so nothing is given back
        if found and wants_watched:
            self.watched_carriers = found.pop()
        if found and self.token:
            remembered, decision = found[0]
            self.carrier = remembered.decode() or self.carrier
            self._judge(decision)
        elif found:
            self._judge(found[0])
        self.admission = admission
        return admission

    def _charge_after_recount(self, request: bool) -> Admission:
        caller, is_counted = self.caller, False
        if not watcher.database_is_down:
            with suppress(*DATABASE_OUTAGE):
                allowances.recount(urgent, {caller.account_id: caller.limits}, self.now)
                is_counted = True
        if is_counted:
            admission = Admission(*urgent.run(*caller.meter.charge(request=request, search=True)))
            if admission.verdict != Verdict.RECOUNT_BOOKINGS:
                return admission
        # An allowance is not enforced until its bookings are known.
        return Admission(*urgent.run(*caller.meter.charge(request=request, search=True, capped=False)))

    def _fetch_decision(self) -> Command:
        return "HGET", self.caller.redis_keys.decisions, decisions.field(self.carrier, self.endpoint.action)

    def _judge(self, published: bytes | None) -> None:
        """Take the published decision only if it is fresh, and a rule the client can see applies."""
        if published is None:
            return
        caller, decision = self.caller, decisions.parse(published)
        terms = rulebook.current.terms_for(
            caller.environment, caller.client_id, self.carrier, self.endpoint.action
        )
        if (
            terms
            and terms.mode != Mode.SHADOW
            and self.now - decision.evaluated_at <= slots.decision_lifetime()
        ):
            self.decision, self.terms = decision, terms

    def _control(self) -> HttpResponse | None:
        endpoint, terms = self.endpoint, self.terms
        # The rule must enforce now, and have done so when the client was judged and warned.
        if endpoint.commits or terms is None or not terms.mode == self.decision.mode == Mode.ENFORCE:
            return None
        try:
            response = degraded.find(
                self.caller.redis_keys, endpoint, self.fingerprint, self.request, self.now
            )
        except RedisUnavailable:
            return None
        if response is not None:
            self.outcome = Outcome.DEGRADED
        elif terms.on_miss == OnMiss.LIVE:
            return None
        else:
            self.outcome = Outcome.REJECTED
            response = Refusal(
                Error.L2B_REJECTED,
                REJECTED_MESSAGE,
                retry_after=math.ceil(slots.seconds_to_next_evaluation(self.now)),
                http_status=endpoint.rejected_http_status,
            ).response(self.request)
        self._send(self._give_back() + self._note_waste())
        return response

    # After the handler

    def settle(self, response: HttpResponse, *, was_sent: bool = True) -> HttpResponse:
        endpoint, self.response, self.now = self.endpoint, response, time.time()
        succeeded = 200 <= response.status_code < 300 and (
            endpoint.success is None or is_true(endpoint.success(self.answer))
        )
        self.outcome = Outcome.LIVE if succeeded else Outcome.FAILED

        found_late = False
        if not self.carrier and endpoint.response_carrier:
            self.carrier = tokens.known_carrier(endpoint.response_carrier(self.answer))
            found_late = bool(self.carrier)
        commands = self._remember_tokens(found_late) if succeeded else self._give_back()
        if found_late and endpoint.action:
            if replies := self._send([*commands, self._fetch_decision()]):
                self._judge(replies[-1])
            commands = []
        if succeeded and self._keeps_result():
            commands.append(
                degraded.keep(self.caller.redis_keys, endpoint, self.fingerprint, response, self.now)
            )
        self._send(commands + self._note_waste())

        if endpoint.commits:
            self._tell_ledger(succeeded, was_sent)
        return self._finish(response)

    @cached_property
    def answer(self) -> Any:
        """What response expressions see."""
        return bodies.response_json(self.response)

    def _give_back(self) -> list[Command]:
        return [self.caller.meter.give_back(self.admission)] if self.is_search and self.admission else []

    def _remember_tokens(self, found_late: bool) -> list[Command]:
        endpoint, caller = self.endpoint, self.caller
        carriers = {self.token: self.carrier} if found_late and self.token else {}
        # A search returns hundreds of tokens, and only those of a watched carrier can change an answer.
        keeps_all = caller.is_sandbox or not endpoint.is_search
        if endpoint.learn and (keeps_all or self.watched_carriers):
            watched = (self.watched_carriers or b"").decode().split()
            learned = tokens.learned(endpoint.learn(self.answer), self.carrier)
            carriers |= {token: code for token, code in learned.items() if keeps_all or code in watched}
        if not carriers:
            return []
        shelf = tokens.FROM_SEARCHES if endpoint.is_search else tokens.FROM_OTHER_CALLS
        return [tokens.remember(caller.redis_keys, shelf, carriers, self.now, endpoint.token_seconds)]

    def _keeps_result(self) -> bool:
        endpoint = self.endpoint
        if self.decision.state == State.NORMAL and not self.caller.is_sandbox:
            return False
        may_keep = endpoint.action and endpoint.degraded_seconds and not endpoint.commits
        return bool(may_keep and self.carrier) and not self.response.streaming

    def _tell_ledger(self, succeeded: bool, was_sent: bool) -> None:
        endpoint = self.endpoint
        if endpoint.booking and self.attempt:
            if succeeded:
                reference = reference_in(endpoint.booking, self.facts | {"response": self.answer})
                self.attempt.succeeded(reference, self.carrier, self.now)
            # After a server error nobody knows whether the money moved, so the attempt stays open.
            elif self.response.status_code < 500 or not was_sent:
                self.attempt.failed(self.answer, self.carrier)
        if endpoint.cancellation and succeeded:
            reference = reference_in(endpoint.cancellation, self.facts | {"response": self.answer})
            payments.report(
                payments.News(payments.Kind.CANCELLED, self.caller.account_id, reference, "", self.now)
            )

    # For every answer to an authenticated call

    @cached_property
    def fingerprint(self) -> bytes:
        return stored.fingerprint(self.request, self.endpoint.ignore_fields)

    def _note_waste(self) -> list[Command]:
        if self.decision.state == State.NORMAL:
            return []
        caller, action = self.caller, self.endpoint.action
        return waste.note(caller.redis_keys, caller.key_id, self.carrier, action, self.fingerprint, self.now)

    def _send(self, commands: list[Command]) -> list[Any]:
        try:
            return urgent.exchange(commands) if commands else []
        except RedisUnavailable:
            return []

    def _finish(self, response: HttpResponse) -> HttpResponse:
        action, meter, headers = self.endpoint.action, self.caller.meter, response.headers
        if action and self.outcome:
            tally.count(self.caller.account_id, self.carrier, action, self.outcome, self.now)
        if self.admission:
            headers["RateLimit"] = meter.remaining_header(self.admission)
            headers["RateLimit-Policy"] = meter.policy_header
        if action and self.carrier:
            headers["x-l2b-current"] = self.decision.current
            headers["x-l2b-limit"] = self.decision.limit
            headers["x-l2b-window-minutes"] = self.decision.window_minutes
            headers["x-l2b-state"] = _header_state(self.decision, self.outcome)
        return response


def _header_state(decision: Decision, outcome: Outcome | None) -> str:
    """A header says what happened to this call, so it never says CONTROL."""
    if outcome is Outcome.DEGRADED or outcome is Outcome.REJECTED:
        return outcome.name
    return "NORMAL" if decision.state == State.NORMAL else "WARNING"
