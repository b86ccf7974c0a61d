"""After a search: one look on each distinct carrier that it reached."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache

from l2b.counting import buffer
from l2b.counting.buffer import TIMED_OUT, Outcome
from l2b.gate import searches
from l2b.gate.needs import Redis, Steps
from l2b.gate.searches import NONE
from l2b.gate.values import Admitted, Call, Ending, Findings, Reach, Sought, Subject
from l2b.policy import Action
from l2b.reuse import polls
from l2b.reuse.markets import markets

GATEWAY_TIMEOUT = 504


def count(
    call: Call, admitted: Admitted, sought: Sought, reach: Reach, ending: Ending, now: float
) -> Steps[Subject]:
    """Returns its worst dimension."""
    found = ending.findings
    if not ending.went_live:
        if ending.outcome:
            _add(call, frozenset(reach.blocked or [admitted.subject.carrier]), ending.outcome, now)
            return admitted.subject
        return _worst(call, reach, (ending.is_reused and found and found.offered) or sought.named)
    asked = sought
    if reach.skipped:
        sought = replace(sought, named=sought.named.difference(reach.skipped))
    if reach.blocked:
        _add(call, frozenset(reach.blocked), Outcome.REJECTED, now)  # the upstream has skipped them
    if ending.outcome is Outcome.FAILED or found is None:
        _add(call, sought.named, Outcome.FAILED, now)
        if ending.reply.status == GATEWAY_TIMEOUT:
            _add(call, sought.named, TIMED_OUT, now)
        return _worst(call, reach, sought.named)
    expected = (
        reach.expected.difference(reach.skipped) if reach.expected and reach.skipped else reach.expected
    )
    reached = reached_by(sought, expected, found, is_stated=ending.reply.carriers is not None)
    search_id = sought.search_id or found.search_id
    if sought.is_poll:
        _add(call, (yield from _new_in_poll(call, search_id, reached, now)), Outcome.LIVE, now)
    else:
        _add(call, reached, Outcome.LIVE, now)
        # What a watched client's own exclusions hide, or a search has yet to return, is still there.
        market = _learn_market(call, asked, found.offered or NONE, None if search_id else reach.watched)
        if search_id:
            search = polls.Search(reached, searches.route_of(call), market)
            yield Redis({"poll": polls.remember(call.caller.redis_keys, search_id, search, now)})
    return _worst(call, reach, reached.union(reach.blocked) if reach.blocked else reached)


def reached_by(
    sought: Sought, expected: frozenset[str] | None, found: Findings, is_stated: bool
) -> frozenset[str]:
    if found.offered is None or is_deferred(sought, found, is_stated):
        return expected or sought.named  # a reply that does not say makes no search cheaper
    return sought.reached(found.offered, is_stated)


def is_deferred(sought: Sought, found: Findings, is_stated: bool) -> bool:
    """A search whose offers are left to its polls has reached the airlines, even if it is never polled."""
    has_id = bool(sought.search_id or found.search_id)
    return has_id and found.offered == NONE and not (is_stated or sought.is_poll)


def _learn_market(call: Call, sought: Sought, offered: frozenset[str], kept: Collection[str] | None) -> str:
    """Returns the market that its polls go on to teach."""
    market = "" if sought.named else sought.market  # a filter hides the rest
    if sought.is_restricted and not offered <= sought.named:
        markets.note(searches.route_of(call), searches.filtered_market(sought), offered - sought.named, kept)
    elif offered:
        markets.note(searches.route_of(call), market, offered, kept)
    return market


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
