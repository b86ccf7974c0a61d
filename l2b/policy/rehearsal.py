"""Past days run again under `enforce`, through the same sharing as an evaluation's."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from l2b.policy import sharing
from l2b.policy.contracts import DAY, RECORD_DAYS, Day, Period

K = TypeVar("K", bound=Hashable)

# Demand changes only at midnight, so each day starts with a few evaluations of the real length: enough to
# notice a client, warn it and shed it. The rest of the day is cut into as many as the effort allows.
PROMPT_EVALUATIONS = 3
EFFORT = 200_000  # clients times evaluations
EVALUATION_EFFORT = 25  # what one costs with no client at all


class Demand(NamedTuple):
    """One client's day, as it really went."""

    searches: float = 0  # that went live
    refused: float = 0
    other_looks: float = 0
    orders: float = 0


class History(NamedTuple, Generic[K]):
    days: Mapping[int, Mapping[K, Demand]]  # by their number since 1970
    extra: Mapping[int, Day]  # what only the airline counted
    period_at: Callable[[Mapping[int, Day], float], Period]
    exempt: frozenset[K] = frozenset()


@dataclass(slots=True)
class Course:
    """What became of one client."""

    asked: float = 0
    shed: float = 0
    really_refused: float = 0
    orders: float = 0
    orders_lost: float = 0
    warned_at: float | None = None


class Rehearsal(Generic[K]):
    """From the start of a day until `end`. The days before it stand as they were."""

    def __init__(self, history: History[K], first_day: int, end: float, evaluation_seconds: float) -> None:
        self.history, self.evaluation_seconds = history, evaluation_seconds
        self.courses: defaultdict[K, Course] = defaultdict(Course)
        self.longest_interval = evaluation_seconds
        self.was_beyond_control = False
        self._quiet: dict[K, int] = {}
        self._totals = {day: extra for day, extra in history.extra.items() if day < first_day}
        self._own: defaultdict[int, dict[K, Day]] = defaultdict(dict)
        for day, demands in history.days.items():
            if day < first_day:
                self._own[day] = {
                    key: Day(each.searches + each.other_looks, each.orders) for key, each in demands.items()
                }
                self._totals[day] = _sum([*self._own[day].values(), history.extra.get(day, Day())])

        days = range(first_day, math.ceil(end / DAY))
        clients = len({key for demands in history.days.values() for key in demands})
        evaluations = EFFORT // (max(len(days), 1) * (clients + EVALUATION_EFFORT))
        for day in days:
            self._run(day, min(end - day * DAY, DAY), evaluations)
        self.period = history.period_at(self._totals, end)

    def _run(self, day: int, length: float, evaluations: int) -> None:
        demands, extra = self.history.days.get(day, {}), self.history.extra.get(day, Day())
        before, today, now = self._records(day), self._own[day], float(day * DAY)
        keys = list({**before, **demands, **self._quiet})
        nothing, idle = Day(), Demand()
        for seconds in self._intervals(length, evaluations):
            part, clients = seconds / length, {}
            for key in keys:
                old, new, demand = before.get(key, nothing), today.get(key, nothing), demands.get(key, idle)
                clients[key] = sharing.Client(
                    old.looks + new.looks,
                    old.orders + new.orders,
                    (demand.searches + demand.refused) * part,
                    demand.other_looks * part,
                    is_exempt=key in self.history.exempt,
                    is_warned=key in self._quiet,
                )
            most = self._evaluate(clients, now, seconds)
            looks, orders = self._totals.get(day, nothing)
            for key, demand in demands.items():
                made, so_far = (
                    self._serve(key, demand, part, most.get(key, math.inf)),
                    today.get(key, nothing),
                )
                today[key] = Day(so_far.looks + made.looks, so_far.orders + made.orders)
                looks, orders = looks + made.looks, orders + made.orders
            self._totals[day] = Day(looks + extra.looks * part, orders + extra.orders * part)
            now += seconds

    def _records(self, day: int) -> dict[K, Day]:
        """Each client's, as the day starts."""
        found = defaultdict(list)
        for earlier in range(day - RECORD_DAYS + 1, day):
            for key, own in self._own[earlier].items():
                found[key].append(own)
        return {key: _sum(days) for key, days in found.items()}

    def _intervals(self, length: float, evaluations: int) -> list[float]:
        real = math.ceil(length / self.evaluation_seconds)
        if real <= max(evaluations, PROMPT_EVALUATIONS + 1):
            return [length / real] * real
        later = max(evaluations - PROMPT_EVALUATIONS, 1)
        seconds = (length - PROMPT_EVALUATIONS * self.evaluation_seconds) / later
        self.longest_interval = max(self.longest_interval, seconds)
        return [self.evaluation_seconds] * PROMPT_EVALUATIONS + [seconds] * later

    def _evaluate(self, clients: Mapping[K, sharing.Client], now: float, seconds: float) -> dict[K, float]:
        """The most searches for each client that is held to any number."""
        period = self.history.period_at(self._totals, now)
        shares = sharing.share(period, clients, seconds)
        if seconds > self.evaluation_seconds and (new := shares.short - self._quiet.keys()):
            # A warning lasts one real evaluation, and not all of a long interval.
            warned = {key: clients[key]._replace(is_warned=True) for key in new}
            shares = sharing.share(period, {**clients, **warned}, seconds)
            shares.short.update(new)
        self.was_beyond_control |= shares.is_beyond_control
        for key in shares.short - self._quiet.keys():
            if self.courses[key].warned_at is None:
                self.courses[key].warned_at = now
        after = {
            key: shares.quiet_after(key, self._quiet.get(key)) for key in shares.short | self._quiet.keys()
        }
        self._quiet = {key: quiet for key, quiet in after.items() if quiet is not None}
        return {key: most for key, most in shares.searches.items() if key in self._quiet}

    def _serve(self, key: K, demand: Demand, part: float, most: float) -> Day:
        live, refused, orders = demand.searches * part, demand.refused * part, demand.orders * part
        served = min(live + refused, most)
        # Its orders came from the searches that really went live. Nobody knows what the others would bring.
        kept = orders * served / live if served < live else orders
        course = self.courses[key]
        course.asked += live + refused
        course.shed += live + refused - served
        course.really_refused += refused
        course.orders += orders
        course.orders_lost += orders - kept
        return Day(served + demand.other_looks * part, kept)


def _sum(days: Sequence[Day]) -> Day:
    return Day(sum(day.looks for day in days), sum(day.orders for day in days))
