"""What evaluations tell the gate: one Redis hash per account, with a field per dimension."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from l2b.counting import slots
from l2b.policy import Action, Measure, Mode, State, two_decimals
from l2b.policy.states import SEVERITY
from ratelimits.core.redis import Command, Script
from ratelimits.core.redis_keys import AccountKeys

PUBLISH = Script.load("l2b", "publish")

# This field lists the carriers on which the account is in WARNING or CONTROL.
WATCHED_CARRIERS = "watched"
# A search may turn out to be about any carrier, so the decisions for searches share this field.
SEARCHES = "searches"


class Decision(NamedTuple):
    state: str
    mode: str
    # These three are as the headers show them.
    current: str
    limit: str
    window_minutes: str
    good_until: int

    @classmethod
    def of(cls, state: str, measure: Measure, evaluated_at: float) -> "Decision":
        terms = measure.terms
        figures = two_decimals(measure.ratio), two_decimals(terms.limit), terms.window_hours * 60
        current, limit, minutes = map(str, figures)
        return cls(state, terms.mode, current, limit, minutes, int(evaluated_at) + slots.decision_lifetime())


UNKNOWN = Decision(State.NORMAL, Mode.OBSERVE, "unknown", "unknown", "unknown", 0)


def field(carrier: str, action: str) -> str:
    return f"{carrier}:{action}"


@lru_cache(maxsize=16_384)
def parse(stored: bytes) -> Decision:
    state, mode, current, limit, minutes, good_until = stored.decode().split()
    return Decision(state, mode, current, limit, minutes, int(good_until))


class Searches(NamedTuple):
    worst_first: dict[str, bytes]  # each decision, by carrier
    watched: list[str]  # the carriers in WARNING or CONTROL


@lru_cache(maxsize=4096)
def by_carrier(searches: bytes) -> Searches:
    lines = (line.partition(b" ") for line in searches.splitlines())
    ranked = sorted(lines, key=lambda line: _severity(parse(line[2])), reverse=True)
    found = {carrier.decode(): decision for carrier, _, decision in ranked}
    return Searches(found, [carrier for carrier, each in found.items() if parse(each).state != State.NORMAL])


def _severity(decision: Decision) -> tuple[int, float]:
    return SEVERITY[decision.state], float(decision.current) / float(decision.limit)


def publish(account_id: int, version: int, decisions: Iterable[tuple[str, str, Decision]]) -> Command:
    """The command that replaces an account's decisions, given as carrier, action and decision."""
    fields: list[str] = []
    watched, searches = set(), []
    for carrier, action, decision in decisions:
        if decision.mode != Mode.SHADOW:
            text = " ".join(map(str, decision))
            if action == Action.SEARCH:
                searches.append(f"{carrier} {text}")
                continue
            fields += field(carrier, action), text
            if decision.state != State.NORMAL:
                watched.add(carrier)
    fields += WATCHED_CARRIERS, " ".join(watched), SEARCHES, "\n".join(searches)
    return PUBLISH([AccountKeys(account_id).decisions], version, slots.decision_lifetime(), *fields)
