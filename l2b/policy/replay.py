"""What evaluations would have made of a past, without visiting the slots at which nothing can change."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from l2b.policy.ratio import Measure
from l2b.policy.states import Standing, advance
from l2b.policy.terms import Terms

# A point is `second * SECOND + amount`. Millions of plain numbers load and sort far faster than pairs.
SECOND = 2**36


class Series:
    """Amounts over time."""

    def __init__(self, points: Iterable[int] = ()) -> None:
        self._points = sorted(points)
        self._sums = list(accumulate(self._points, initial=0))

    def between(self, start: int, end: int) -> int:
        """The total in (start, end]."""
        first, last = self.positions(start, end)
        return (self._sums[last] - self._sums[first]) % SECOND if first < last else 0

    def positions(self, start: int, end: int) -> tuple[int, int]:
        points = self._points
        return bisect_left(points, (start + 1) * SECOND), bisect_left(points, (end + 1) * SECOND)


class Change(NamedTuple):
    at: int
    state: str


def replay(
    standing: Standing, terms: Terms, requests: Series, orders: Series, slots: range
) -> Iterator[Change]:
    """The transitions that evaluating each of the slots in turn would make."""
    window = terms.window_hours * 3600

    def holds(first: int, last: int) -> bool:
        # Every window from the first to the last lies between these two, and a standing holds over an
        # unbroken range of usage. So if it holds at both extremes, it holds throughout.
        widest, narrowest = (first - window, last), (last - window, first)
        highest = Measure(requests.between(*widest), orders.between(*narrowest), terms)
        if advance(standing, highest) != standing:
            return False
        lowest = Measure(requests.between(*narrowest), orders.between(*widest), terms)
        return advance(standing, lowest) == standing

    position, stride = 0, 1
    while position < len(slots):
        if stride > 1:
            if holds(slots[position], slots[min(position + stride, len(slots)) - 1]):
                position, stride = position + stride, stride + stride // 2
            else:
                stride //= 2
            continue
        slot = slots[position]
        measure = Measure(requests.between(slot - window, slot), orders.between(slot - window, slot), terms)
        before, standing = standing, advance(standing, measure)
        if standing.state != before.state:
            yield Change(slot, standing.state)
        position, stride = position + 1, 2 if standing == before else 1
