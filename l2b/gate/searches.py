"""Before a search goes live: the carriers that it would reach, and whether any of them is blocked."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from l2b.evaluation import decisions, shares
from l2b.evaluation.rules import rulebook
from l2b.formats.documents import as_text
from l2b.gate import carriers
from l2b.gate.carriers import Codes, texts_in
from l2b.gate.endpoints import Endpoint
from l2b.gate.needs import Redis, Steps
from l2b.gate.readings import MOST_VALUES, Reading
from l2b.gate.values import Call, Ending, Reach, Sought, Subject
from l2b.policy import OnMiss
from l2b.reuse.markets import markets
from ratelimits.core.redis import Command
from ratelimits.errors import Error, Refusal

NONE: frozenset[str] = frozenset()
LONGEST_MARKET, LONGEST_DATE = 100, 10


def sought_by(endpoint: Endpoint, readings: Sequence[Reading], codes: Codes, is_poll: bool) -> Sought:
    if is_poll:
        return Sought(
            True, search_id=as_text(endpoint.search_id.search(readings[0])) if endpoint.search_id else ""
        )
    sought = Sought()
    given = [endpoint.carrier.candidates(reading) for reading in readings] if endpoint.carrier else ()
    if any(map(any, given)):
        named = list(map(codes.all_known, given))
        sought.named = NONE.union(*named)
        if len(sought.named) > MOST_VALUES:
            raise Refusal(Error.INVALID_REQUEST, f"The search names over {MOST_VALUES} carriers. Name fewer.")
        # An upstream may ignore a whole filter that has a code which it does not know.
        sought.is_restricted = all(named) and not codes.unknown
    if endpoint.market:
        market, *others = {_market(endpoint.market.items(reading)) for reading in readings}
        if not others and len(market) <= LONGEST_MARKET:
            sought.market = as_text(market).upper().replace("\0", "")  # PostgreSQL stores no NUL
    if endpoint.departure and endpoint.price:
        sought.departure = as_text(next(iter(endpoint.departure.items(readings[0])), ""))[:LONGEST_DATE]
    return sought


def _market(parts: list[Any]) -> str:
    try:
        return "-".join(filter(None, parts))
    except TypeError:
        return "-".join(filter(None, texts_in(parts)))


def expected(call: Call, sought: Sought) -> frozenset[str] | None:
    """The carriers that it is judged on, or None for all."""
    if sought.is_poll:
        return sought.named
    endpoint, route = call.endpoint, route_of(call)
    if sought.is_restricted:
        others = markets.get(route, filtered_market(sought))
        return sought.named | others if others else sought.named
    if sought.market and (returned := markets.get(route, sought.market)):
        return returned | sought.named if sought.named else returned
    # A hotel search reaches no airline.
    has_carriers = endpoint.carrier or endpoint.response_carrier or markets.get(route, "")
    return None if has_carriers else NONE


def filtered_market(sought: Sought) -> str:
    """Under this is what a market returned in spite of a filter, as it does with a codeshare."""
    return f"{sought.market} only {' '.join(sorted(sought.named))}"


def route_of(call: Call) -> str:
    return f"{call.caller.environment} {call.request.route}{call.endpoint.operation_id}"


def lookups(call: Call, reach: frozenset[str] | None) -> dict[Hashable, Command]:
    caller, rules = call.caller, rulebook.current
    commands: dict[Hashable, Command] = {"searches": carriers.fetch(caller.redis_keys, decisions.SEARCHES)}
    if rules.enforced and not caller.is_sandbox and (reach is None or reach):
        spared, can_skip = rules.spared(caller.client_id, call.started), _can_skip(call)
        commands["shares"] = shares.spend(caller.redis_keys, call.started, reach, spared, can_skip)
    return commands


def follow(
    call: Call, reach: frozenset[str] | None, replies: Mapping[Hashable, Any]
) -> tuple[Subject, Reach]:
    """The subject is the carrier that stops it, or else the worst that it may reach."""
    published = decisions.by_carrier(replies.get("searches") or b"")
    warned, spent = replies.get("shares") or (b"", b"")
    if not (warned or published.watched):
        return carriers.NOBODY, Reach(reach, published.worst_first)
    # A contract that has just stopped being enforced still has its shares in Redis.
    enforced = rulebook.current.enforced
    warned, spent = (enforced.intersection(each.decode().split()) for each in (warned, spent))
    subjects, watched = [], dict.fromkeys([*published.watched, *sorted(warned)])
    for carrier in watched:
        subject = subject_on(call, carrier, published.worst_first, warned)
        subjects.append(
            replace(subject, is_shed=True) if carrier in spent and not _is_blocked(subject) else subject
        )
    blocked = {subject.carrier for subject in subjects if _is_blocked(subject)}
    reached = [subject for subject in subjects if reach is None or subject.carrier in reach]
    hit = blocked if reach is None else blocked & reach
    skipped: set[str] = set()
    if _can_skip(call) and (reach is None or reach - blocked):
        skipped, reached = blocked, [subject for subject in reached if subject.carrier not in blocked]
    reached.sort(
        key=lambda subject: (_is_blocked(subject), subject.is_controlled, subject.is_watched), reverse=True
    )
    return next(iter(reached), carriers.NOBODY), Reach(
        reach, published.worst_first, watched, warned, hit, skipped
    )


@dataclass(slots=True)
class Shares:
    """A warned client's search has been taken from its share of these contracts, which is only for looks."""

    call: Call
    carriers: Collection[str]

    @classmethod
    def of(cls, call: Call, reach: Reach) -> "Shares":
        reached = (each for each in reach.warned if reach.expected is None or each in reach.expected)
        return cls(call, [each for each in reached if each not in reach.blocked])

    def release(self, ending: Ending) -> Steps[None]:
        if self.carriers and not ending.went_live:
            yield Redis(
                {"shares": shares.give_back(self.call.caller.redis_keys, self.call.started, self.carriers)}
            )


def subject_on(call: Call, carrier: str, published: Mapping[str, bytes], warned: Collection[str]) -> Subject:
    subject = carriers.judge(call, carrier, published.get(carrier))
    return replace(subject, is_watched=True) if carrier in warned else subject


def _is_blocked(subject: Subject) -> bool:
    """Under `on_miss = "live"` a new search still goes live."""
    return subject.is_shed or (
        subject.is_controlled and subject.terms is not None and subject.terms.on_miss != OnMiss.LIVE
    )


def _can_skip(call: Call) -> bool:
    return call.caller.environment in call.endpoint.skips_in
