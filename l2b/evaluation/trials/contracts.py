"""Trying a contract on the stored days, to see who `enforce` would have shed."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from operator import add
from typing import NamedTuple

from django.db.models import Count
from django.db.models.functions import TruncDate

from l2b.conf import conf
from l2b.evaluation import looks, outlooks, partners
from l2b.models import Carrier
from l2b.policy import Action
from l2b.policy.contracts import Day, Period
from l2b.policy.rehearsal import Course, Demand, History, Rehearsal
from ratelimits.core import clock

MOST_CLIENTS = 1000
OTHERS = 0  # stands for all the smaller ones, as one client that is never shed

Days = dict[int, dict[int, Demand]]  # by day, then account


class Row(NamedTuple):
    client: str
    warned_at: datetime
    course: Course

    @property
    def percent_shed(self) -> float:
        return self.course.shed * 100 / (self.course.asked or 1)


class ContractTrial:
    """Over some whole days, and today so far. The carrier need not have been saved with these terms."""

    def __init__(self, carrier: Carrier, days: int, now: float) -> None:
        self.carrier, today = carrier, clock.number_at(now)
        self.start, self.end = clock.start_of(today - days), clock.as_datetime(now)
        demands = _demands(carrier, looks.first_kept_day(now))
        self.left_out = _merge_the_smallest(demands)
        corrections = looks.corrected({}, looks.latest_counts([carrier]).get(carrier.pk))
        extra = {clock.number_of(day): each for day, each in corrections.items()}
        history = History(demands, extra, self._period_at, frozenset([OTHERS]))

        def rehearse(first_day: int) -> Rehearsal[int]:
            return Rehearsal(history, first_day, now, conf.evaluation_seconds)

        rehearsal = rehearse(today - days)
        self.standing = outlooks.standing_of(carrier, rehearsal.period)
        self.really = outlooks.standing_of(carrier, rehearse(today + 1).period)
        self.was_beyond_control = rehearsal.was_beyond_control
        self.interval = timedelta(seconds=rehearsal.longest_interval)
        self.is_coarse = rehearsal.longest_interval > conf.evaluation_seconds
        courses, names = rehearsal.courses, partners.client_codes()
        self.total = Course(
            *(
                sum(getattr(course, name) for course in courses.values())
                for name in ("asked", "shed", "really_refused", "orders", "orders_lost")
            )
        )
        warned = (
            Row(names[pk], clock.as_datetime(course.warned_at), course)
            for pk, course in courses.items()
            if course.warned_at is not None
        )
        self.rows = sorted(warned, key=lambda row: (-row.course.shed, row.client))

    @property
    def clients_shed(self) -> int:
        return sum(round(row.course.shed) > 0 for row in self.rows)

    def _period_at(self, totals: Mapping[int, Day], now: float) -> Period:
        return looks.period_of(self.carrier, {clock.date_of(day): each for day, each in totals.items()}, now)


def _demands(carrier: Carrier, first_day: date) -> Days:
    days: Days = defaultdict(dict)
    searched = looks.looks_where(action=Action.SEARCH)
    calls = looks.counted([carrier], first_day).values_list("day", "account")
    for day, pk, counted, searches, refused in calls.annotate(
        looks=looks.LOOKS, searches=searched, refused=partners.REFUSED
    ):
        days[clock.number_of(day)][pk] = Demand(int(searches), int(refused), int(counted - searches))
    orders = looks.paid([carrier], first_day).values_list(TruncDate("booked_at", tzinfo=UTC), "account")
    for day, pk, paid in orders.annotate(Count("pk")):
        demands = days[clock.number_of(day)]
        demands[pk] = demands.get(pk, Demand())._replace(orders=paid)
    return days


def _merge_the_smallest(days: Days) -> int:
    """Bounds the replay's time, and keeps its totals whole. Returns how many clients were merged."""
    sizes: Counter[int] = Counter()
    for demands in days.values():
        for pk, demand in demands.items():
            sizes[pk] += int(demand.searches + demand.refused)
    smallest = {pk for pk, _ in sizes.most_common()[MOST_CLIENTS:]}
    for demands in days.values():
        for pk in smallest.intersection(demands):
            demands[OTHERS] = Demand(*map(add, demands.get(OTHERS, Demand()), demands.pop(pk)))
    return len(smallest)
