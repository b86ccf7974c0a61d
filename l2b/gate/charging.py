"""A call's one round trip to Redis: charging its meters, and fetching its carrier and decision."""

from contextlib import suppress
from functools import lru_cache, partial
from itertools import zip_longest
from typing import Any

from django.db import Error as DatabaseError

from l2b.bookings import allowances
from l2b.evaluation import decisions
from l2b.gate import tokens
from l2b.gate.state import CallState
from l2b.policy import Mode, State
from l2b.evaluation.rules import rulebook
from ratelimits.core.database import promptly
from ratelimits.errors import Refusal
from ratelimits.limits.meters import Admission
from ratelimits.limits.meters import Verdict
from ratelimits.core.redis_keys import AccountKeys
from ratelimits.core.redis import Command
from ratelimits.core.redis import Packed
from ratelimits.core.redis import RedisUnavailable
from ratelimits.core.redis import request_redis


def charge(call: CallState, *, request: bool, search: bool) -> None:
    """Charge the meters or refuse, and in the same round trip fetch whatever else this call needs."""
    endpoint, meter, keys = call.endpoint, call.caller.meter, call.caller.redis_keys
    commands = [meter.charge(request=request, search=search)]
    for token, carrier, _ in call.clues:
        if token:
            commands.append(tokens.recall(keys, token, call.now, carrier, endpoint.action))
        else:
            commands.append(fetch_decision(keys, carrier, endpoint.action))
    if wants_watched := endpoint.is_search and endpoint.learn:
        commands.append(("HGET", keys.decisions, decisions.WATCHED_CARRIERS))
    try:
        found = request_redis.exchange(commands)
        admission = Admission._make(found.pop(0))
        if admission.verdict == Verdict.RECOUNT_BOOKINGS:
            admission = _charge_after_recount(call, request)
    except RedisUnavailable:
        admission, found = meter.charge_locally(request=request), []
        call.is_search = False  # nothing is known to have been charged, so nothing is given back
    if found and wants_watched:
        call.watched_carriers = found.pop()
    if call.clues:
        _follow_clues(call, found)
    call.admission = admission
    if admission.verdict:
        raise meter.refusal(admission)


def _follow_clues(call: CallState, replies: list[Any]) -> None:
    """Take the most trusted carrier, unless another that the call may reach is in CONTROL."""
    published, suspects, has_unknown_token = {}, [], False
    for clue, reply in zip_longest(call.clues, replies):
        remembered, decision = reply if clue.token and reply else (b"", reply)
        has_unknown_token |= bool(clue.token and not remembered)
        if carrier := remembered.decode() or clue.carrier:
            published[carrier] = decision
            if not clue.is_outranked and carrier not in suspects:
                suspects.append(carrier)
    call.is_in_doubt = has_unknown_token or len(published) > 1 or len(call.readings) > 1
    if len(published) > 1:
        call.suspects = suspects
        for carrier, decision in published.items():
            judge(call, carrier, decision)
            if call.is_controlled:
                return
    if suspects:
        judge(call, suspects[0], published[suspects[0]])


def read_meters(call: CallState) -> None:
    """For the headers of a call that was refused before it could be charged."""
    with suppress(Refusal):
        charge(call, request=False, search=False)


def check_first(call: CallState) -> None:
    """Refuse a caller who is over a limit before any work is spent on its call."""
    meter = call.caller.meter
    for reply in call.send([meter.check()]):
        if (admission := Admission(*reply)).verdict:
            raise meter.refusal(admission)


def _charge_after_recount(call: CallState, request: bool) -> Admission:
    caller, is_counted = call.caller, False
    with suppress(DatabaseError):
        promptly(partial(allowances.recount, request_redis, {caller.account_id: caller.limits}, call.now))
        is_counted = True
    if is_counted:
        admission = Admission(*request_redis.run(*caller.meter.charge(request=request, search=True)))
        if admission.verdict != Verdict.RECOUNT_BOOKINGS:
            return admission
    # An allowance is not enforced until its bookings are known.
    return Admission(*request_redis.run(*caller.meter.charge(request=request, search=True, capped=False)))


@lru_cache(maxsize=16_384)
def fetch_decision(keys: AccountKeys, carrier: str, action: str) -> Command:
    return Packed(("HGET", keys.decisions, decisions.field(carrier, action)))


def judge(call: CallState, carrier: str, published: bytes | None) -> None:
    """Take the carrier, and its published decision if that is fresh and a rule the client can see applies."""
    call.carrier, call.decision, call.terms, call.is_watched = carrier, decisions.UNKNOWN, None, False
    if published is None:
        return
    caller, decision = call.caller, decisions.parse(published)
    terms = rulebook.current.terms_for(
        caller.environment, caller.client_id, call.carrier, call.endpoint.action
    )
    if terms and terms.mode != Mode.SHADOW and call.now <= decision.good_until:
        call.decision, call.terms = decision, terms
        call.is_watched = decision.state != State.NORMAL


def give_back(call: CallState) -> list[Command]:
    """Only a search that went live and succeeded spends allowance."""
    return [call.caller.meter.give_back(call.admission)] if call.is_search and call.admission else []
