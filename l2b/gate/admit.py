"""Reading the request, and then one round trip that charges its meters and fetches its carrier's decision."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db import Error as DatabaseError

from l2b.bookings import allowances
from l2b.counting import unrecognised
from l2b.formats.requests import RequestBody, may_be_heavy
from l2b.gate import carriers, claims, facts, keeping, searches
from l2b.gate.needs import Database, Enter, Heavy, ReadBody, Redis, Steps
from l2b.gate.values import Admitted, Call, Ending, Facts, Hold
from l2b.reuse import results
from ratelimits.core.database import promptly
from ratelimits.core.redis import Command, RedisUnavailable, request_redis
from ratelimits.errors import Error, Refusal
from ratelimits.limits.meters import Admission, Verdict

# Reading a body costs the same whether or not it is any good, so these spend what a good one does.
BAD_BODIES = (Error.INVALID_REQUEST, Error.REQUEST_TOO_LARGE, Error.UNSUPPORTED_MEDIA_TYPE)
UNREAD = Facts(RequestBody(b"", {}))

Replies = dict[Hashable, Any]


@dataclass(slots=True)
class Search:
    """Only a search that succeeded, live or reused, spends allowance."""

    call: Call
    charged: Admission

    def release(self, ending: Ending) -> Steps[None]:
        if not (ending.succeeded or ending.is_reused):
            yield Redis({"search": self.call.meter.give_back(self.charged)})


def admit(call: Call, held: list[Hold]) -> Steps[Admitted]:
    endpoint, meta = call.endpoint, call.request.meta
    found, key, refusal, meters = UNREAD, "", None, None
    try:
        if call.refusal:
            raise call.refusal
        yield Enter(call.caller, endpoint)
        _check_access(call)
        if endpoint.is_charged and may_be_heavy(meta):
            meters = yield from _charge_before_reading(call, held)
            if meters and meters.verdict:
                raise call.meter.refusal(meters)
        body = call.body or RequestBody((yield ReadBody()), meta)
        given = endpoint, call.request, body, call.caller.is_sandbox
        found = (yield Heavy(partial(facts.read, *given))) if body.is_heavy else facts.read(*given)
        if endpoint.honours_key:
            key = claims.key_of(meta, required=endpoint.requires_key)
    except Refusal as refused:
        refusal = refused

    lookups, expected, names = carriers.lookups(call, found.clues), None, []
    if found.sought:
        expected = searches.expected(call, found.sought)
        lookups |= searches.lookups(call, expected)
        if endpoint.reuses and found.is_search and not (refusal or key):
            names = yield from keeping.names_of(call, found.body, for_reuse=True)
            lookups["results"] = results.kept.find(
                names, keeping.route_of(call), found.sought.market, call.started
            )
    if meters is None:
        # A call that is refused already still reads the meters, for its headers.
        spends = (
            refusal is None
            or refusal.error in BAD_BODIES
            or (refusal is call.refusal and refusal.error is Error.NOT_FOUND)
        )
        request, search = spends and endpoint.is_charged, refusal is None and found.is_search
        meters, replies = yield from _charge(call, request, search, lookups, held)
        if meters.verdict and spends:
            refusal = call.meter.refusal(meters)
    else:
        replies = (yield Redis(lookups)) if lookups else {}
    if found.sought:
        subject, reach = searches.follow(call, expected, replies)
        if reach.warned and not subject.is_shed:
            held.append(searches.Shares.of(call, reach))
    else:
        subject, reach = carriers.follow(call, found, replies), None
    watched = replies.get(carriers.WATCHED)
    return Admitted(found, meters, subject, watched, key, refusal, reach, names, replies.get("results"))


def _check_access(call: Call) -> None:
    caller, endpoint = call.caller, call.endpoint
    caller.check_access(endpoint.scope)
    if caller.is_sandbox and not endpoint.handles_sandbox:
        raise Refusal(Error.SCOPE_DENIED, "This endpoint has no sandbox. Call it with a live key.")
    if not (caller.is_sandbox or endpoint.handles_live):
        unrecognised.unlisted_paths.note(f"{call.request.method} {call.request.path}")
        message = "No live API is connected to this endpoint. Use a sandbox key, or ask the operator."
        raise Refusal(Error.NOT_FOUND, message)


def _charge_before_reading(call: Call, held: list[Hold]) -> Steps[Admission | None]:
    """So that a caller who is over a limit gets no work done. None if the call is still to be charged."""
    if call.endpoint.search_when is None:
        return (yield from _charge(call, True, call.endpoint.is_search, {}, held))[0]
    # Only the body can say whether this is a search, and it must be charged all at once or not at all.
    replies = yield Redis({"meters": call.meter.check()})
    return meters if replies and (meters := Admission(*replies["meters"])).verdict else None


def _charge(
    call: Call, request: bool, search: bool, lookups: dict[Hashable, Command], held: list[Hold]
) -> Steps[tuple[Admission, Replies]]:
    replies = yield Redis(
        {"meters": call.meter.charge(request=request, search=search, nonce=call.nonce)} | lookups
    )
    meters = Admission._make(replies["meters"]) if replies else None
    if meters and meters.verdict == Verdict.RECOUNT_BOOKINGS:
        meters = yield from _charge_after_recount(call, request)
    if meters is None:
        # Nothing is known to have been charged, so no search is given back.
        return call.meter.charge_locally(request=request), replies
    if search and not meters.verdict:
        held.append(Search(call, meters))
    return meters, replies


def _charge_after_recount(call: Call, request: bool) -> Steps[Admission | None]:
    caller, is_counted = call.caller, False
    recount = partial(allowances.recount, request_redis, {caller.account_id: caller.limits}, call.started)
    with suppress(DatabaseError, RedisUnavailable):
        yield Database(partial(promptly, recount))
        is_counted = True
    # An allowance is not enforced until its bookings are known.
    for capped in (True, False) if is_counted else (False,):
        replies = yield Redis({"meters": call.meter.charge(request=request, search=True, capped=capped)})
        if replies and (meters := Admission(*replies["meters"])).verdict != Verdict.RECOUNT_BOOKINGS:
            return meters
    return None
