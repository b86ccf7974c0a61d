"""After a search: one look on each distinct carrier that it reached."""

import math
from functools import lru_cache

from l2b.counting import buffer
from l2b.counting.buffer import TIMED_OUT, Outcome
from l2b.gate import searches
from l2b.gate.needs import Redis, Steps
from l2b.gate.searches import NONE
from l2b.gate.values import Admitted, Call, Ending, Reach, Sought, Subject
from l2b.policy import Action
from l2b.reuse import polls
from l2b.reuse.markets import markets

GATEWAY_TIMEOUT = 504


def count(
    call: Call, admitted: Admitted, sought: Sought, reach: Reach, ending: Ending, now: float
) -> Steps[Subject]:
    """Returns its worst dimension."""
    if not ending.went_live:
        if ending.outcome:
            _add(call, frozenset(reach.blocked or [admitted.subject.carrier]), ending.outcome, now)
        return admitted.subject if ending.outcome else _worst(call, reach, sought.named)
    named = sought.named.difference(reach.skipped) if reach.skipped else sought.named
    if reach.blocked:
        _add(call, frozenset(reach.blocked), Outcome.REJECTED, now)  # the upstream has skipped them
    if ending.outcome is Outcome.FAILED or ending.findings is None:
        _add(call, named, Outcome.FAILED, now)
        if ending.reply.status == GATEWAY_TIMEOUT:
            _add(call, named, TIMED_OUT, now)
        return _worst(call, reach, named)
    offered, search_id = ending.findings.offered, sought.search_id or ending.findings.search_id
    expected, is_stated = reach.expected, ending.reply.carriers is not None
    if expected and reach.skipped:
        expected = expected.difference(reach.skipped)
    # A search whose offers are left to its polls has reached the airlines, even if it is never polled.
    is_deferred = bool(search_id) and not (offered or is_stated or sought.is_poll)
    reached = reached_by(named, expected, None if is_deferred else offered, is_stated)
    if sought.is_poll:
        _add(call, (yield from _new_in_poll(call, search_id, reached, now)), Outcome.LIVE, now)
    else:
        _add(call, reached, Outcome.LIVE, now)
        market = "" if sought.named else sought.market  # a filter hides the rest
        if offered:
            # What a watched client's own exclusions hide, or a search has yet to return, is still there.
            kept = None if search_id else reach.watched
            markets.note(searches.route_of(call), market, offered, kept)
        if search_id:
            search = polls.Search(reached, searches.route_of(call), market)
            yield Redis({"poll": polls.remember(call.caller.redis_keys, search_id, search, now)})
    return _worst(call, reach, reached.union(reach.blocked) if reach.blocked else reached)


def reached_by(
    named: frozenset[str], expected: frozenset[str] | None, offered: frozenset[str] | None, is_stated: bool
) -> frozenset[str]:
    if offered is None:
        return expected or named  # a reply that cannot be read makes no search cheaper
    return offered if is_stated or not named else named | offered


def _new_in_poll(call: Call, search_id: str, reached: frozenset[str], now: float) -> Steps[frozenset[str]]:
    if not (search_id and reached):
        return NONE
    keys = call.caller.redis_keys
    replies = yield Redis({"poll": polls.join(keys, search_id, reached, now)})
    if not replies:
        return NONE  # without Redis, every poll would count again
    if (search := polls.unpack(replies["poll"], now)) is None:
        yield Redis({"poll": polls.remember(keys, search_id, polls.Search(reached), now)})
        return reached
    if search.route:
        markets.note(search.route, search.market, reached, kept=None)
    return reached - search.counted


def _add(call: Call, carriers: frozenset[str], outcome: str, now: float) -> None:
    if carriers:
        buffer.calls.add((call.caller.account_id, math.ceil(now), _spaced(carriers), Action.SEARCH, outcome))


@lru_cache(maxsize=16_384)
def _spaced(carriers: frozenset[str]) -> str:
    return " ".join(carriers)


def _worst(call: Call, reach: Reach, carriers: frozenset[str]) -> Subject:
    if not carriers:
        return Subject()
    judged = (
        searches.subject_on(call, each, reach.decisions, reach.warned)
        for each in reach.decisions
        if each in carriers
    )
    worst = next((subject for subject in judged if subject.terms), None)
    if not (worst and worst.is_watched) and (warned := carriers.intersection(reach.warned)):
        return searches.subject_on(call, min(warned), reach.decisions, warned)
    return worst or Subject(min(carriers))
