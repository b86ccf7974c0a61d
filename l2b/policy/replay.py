"""What evaluations would have made of a past, without visiting the slots at which nothing can change."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from l2b.policy.ratio import Measure
from l2b.policy.states import Standing, advance
from l2b.policy.terms import Terms

# A point is `second * SECOND + amount`. Millions of plain numbers load and sort far faster than pairs.
SECOND = 2**36
REMEMBERED = 100_000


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


class Replay:
    """Evaluating each of some slots in turn, under one rule's terms, for any number of dimensions."""

    def __init__(self, terms: Terms, slots: range) -> None:
        self._slots = slots
        self._window = terms.window_hours * 3600

        # Windows overlap almost wholly, so the same totals come up again and again.
        @lru_cache(maxsize=REMEMBERED)
        def evaluate(standing: Standing, requests: int, orders: int) -> Standing:
            return advance(standing, Measure(requests, orders, terms))

        self._evaluate = evaluate

    def transitions(self, standing: Standing, requests: Series, orders: Series) -> Iterator[Change]:
        slots, window, count = self._slots, self._window, len(self._slots)
        position, stride = 0, 1
        while position < count:
            slot = slots[position]
            if stride == 1:
                totals = requests.between(slot - window, slot), orders.between(slot - window, slot)
                before, standing = standing, self._evaluate(standing, *totals)
                if standing.state != before.state:
                    yield Change(slot, standing.state)
                position, stride = position + 1, 2 if standing == before else 1
            elif self._holds(standing, requests, orders, slot, slots[min(position + stride, count) - 1]):
                position, stride = position + stride, stride + stride // 4 + 1
            else:
                stride //= 2

    def _holds(self, standing: Standing, requests: Series, orders: Series, first: int, last: int) -> bool:
        """Whether no slot from the first to the last can change the standing.

        Each of their windows lies between the widest and the narrowest, and a standing holds over an
        unbroken range of usage. So if it holds at both extremes, it holds throughout.
        """
        evaluate, earliest, latest = self._evaluate, first - self._window, last - self._window
        if evaluate(standing, requests.between(earliest, last), orders.between(latest, first)) != standing:
            return False
        if evaluate(standing, 0, 0) == standing:
            return True
        return evaluate(standing, requests.between(latest, first), orders.between(earliest, last)) == standing
