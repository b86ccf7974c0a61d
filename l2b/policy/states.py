from enum import StrEnum
from typing import NamedTuple

from l2b.policy.ratio import Measure
from l2b.policy.terms import Mode


class State(StrEnum):
    NORMAL = "NORMAL"
    WARNING = "WARNING"
    CONTROL = "CONTROL"


SEVERITY: dict[str, int] = {state: rank for rank, state in enumerate(State)}


class Standing(NamedTuple):
    """A state, and how many evaluations in a row have pointed at the next state up or down."""

    state: str = State.NORMAL
    rising: int = 0
    falling: int = 0


def advance(standing: Standing, measure: Measure) -> Standing:
    """One evaluation, which moves at most one step."""
    terms = measure.terms
    if standing.state == State.NORMAL:
        return Standing(State.WARNING) if measure.reaches(terms.warn_percent) else standing
    if standing.state == State.CONTROL:
        if measure.reaches(terms.release_percent):
            return Standing(State.CONTROL)
        return _fall(standing, terms.release_after, State.WARNING)
    if measure.reaches(terms.control_percent):
        rising = standing.rising + 1
        return Standing(State.CONTROL) if rising >= terms.control_after else Standing(State.WARNING, rising)
    if measure.reaches(terms.recover_percent):
        return Standing(State.WARNING)
    return _fall(standing, terms.recover_after, State.NORMAL)


def advance_frozen(standing: Standing, measure: Measure) -> Standing:
    """One evaluation during a freeze: nothing rises, and no streak builds up for when it ends."""
    after = advance(standing, measure)
    has_risen = SEVERITY[after.state] > SEVERITY[standing.state]
    return Standing(standing.state) if has_risen or after.rising else after


def relieve(standing: Standing, measure: Measure) -> Standing:
    """Ops have granted orders, so a step down that the new figures earn waits for no streak."""
    at_once = measure.terms._replace(release_after=1, recover_after=1)
    after = advance(standing, measure._replace(terms=at_once))
    return after if SEVERITY[after.state] < SEVERITY[standing.state] else standing


def resume(measure: Measure | None) -> Standing:
    """A forced state has ended. The dimension starts afresh, so it is warned before it is controlled."""
    return advance(Standing(), measure) if measure else Standing()


def _fall(standing: Standing, needed: int, lower: State) -> Standing:
    falling = standing.falling + 1
    return Standing(lower) if falling >= needed else Standing(standing.state, falling=falling)


def adopt_mode(standing: Standing, mode: str | None) -> Standing:
    """The winning rule's mode has changed to `mode`, or there is no rule any more."""
    if mode is None:
        return Standing()
    if mode == Mode.ENFORCE and standing.state != State.NORMAL:
        # The client is always warned before it is controlled.
        return Standing(State.WARNING)
    return standing
