"""What it takes for a dimension to step down, found by running the policy on the evaluations to come."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from l2b.counting import slots
from l2b.models import Booking, Dimension
from l2b.models.overrides import Kind, Override
from l2b.policy import Measure, Standing, State, Terms, advance
from l2b.policy.states import SEVERITY
from ratelimits.core.clock import as_datetime


class Forecast(NamedTuple):
    """Two ways down. Both suppose that no further call goes live."""

    state: str
    orders: int  # the fewest that, paid now, bring the step as early as any number could
    wait_with_orders: timedelta
    wait: timedelta  # with no new order


class Change(NamedTuple):
    """Evaluations that end at or after `at` count this many more."""

    at: float
    requests: int = 0
    orders: int = 0


def forecast(dimension: Dimension, now: float) -> Forecast | None:
    """None for a dimension that is NORMAL, or whose state is forced."""
    if dimension.state == State.NORMAL or dimension.override == Kind.FORCE:
        return None
    if dimension.terms is None or dimension.window_end is None:
        return None
    terms = dimension.terms.values
    first = slots.containing(max(now - slots.SETTLING_SECONDS, dimension.window_end.timestamp() + 1))
    known = sorted(_changes(dimension, terms, first))

    def step_down_at(orders: int) -> int:
        changes = sorted([*known, *_in_window(Change(now, orders=orders), terms)])
        return _step_down_at(dimension.standing, terms, first, changes)

    requests = sum(max(0, change.requests) for change in known)
    plenty = math.ceil(100 * requests / (terms.recover_percent * terms.limit))
    earliest = step_down_at(plenty)
    orders = bisect_left(range(plenty), True, key=lambda orders: step_down_at(orders) <= earliest)
    lower = State.WARNING if dimension.state == State.CONTROL else State.NORMAL
    waits = (timedelta(seconds=slot + slots.SETTLING_SECONDS - now) for slot in (earliest, step_down_at(0)))
    return Forecast(lower, orders, *waits)


def _step_down_at(start: Standing, terms: Terms, slot: int, changes: Iterable[Change]) -> int:
    standing, coming, requests, orders = start, deque(changes), 0, 0
    while True:
        while coming and coming[0].at <= slot:
            change = coming.popleft()
            requests, orders = requests + change.requests, orders + change.orders
        before, standing = standing, advance(standing, Measure(requests, orders, terms))
        if SEVERITY[standing.state] < SEVERITY[start.state]:
            return slot
        # A standing that an evaluation left alone stays so until the figures change.
        slot = slots.containing(coming[0].at if standing == before else slot + 1)


def _changes(dimension: Dimension, terms: Terms, first_slot: int) -> Iterable[Change]:
    start = as_datetime(first_slot) - timedelta(hours=terms.window_hours)
    for slot, live in dimension.counts.filter(slot__gt=start, live__gt=0).values_list("slot", "live"):
        yield from _in_window(Change(slot.timestamp(), requests=live), terms)
    own = {"account": dimension.account_id, "carrier": dimension.carrier}
    for at in (
        Booking.objects.counting().filter(**own, booked_at__gt=start).values_list("booked_at", flat=True)
    ):
        yield from _in_window(Change(at.timestamp(), orders=1), terms)
    for grant in Override.objects.in_force().filter(**own, kind=Kind.GRANT_ORDERS):
        yield Change(0, orders=grant.amount or 0)
        yield Change(grant.expires_at.timestamp() - slots.SETTLING_SECONDS, orders=-(grant.amount or 0))


def _in_window(arrival: Change, terms: Terms) -> tuple[Change, Change]:
    return arrival, Change(arrival.at + terms.window_hours * 3600, -arrival.requests, -arrival.orders)
