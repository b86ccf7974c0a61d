"""Trying a rule on stored history before it is saved."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple

from django.db.models import F, Max

from l2b.conf import conf
from l2b.counting import slots
from l2b.evaluation import actions
from l2b.evaluation.rules import Rulebook, scope_of
from l2b.evaluation.trials.history import History
from l2b.evaluation.trials.timelines import Timeline
from l2b.models import Dimension, Rule, Snapshot
from l2b.policy import Standing, State
from l2b.policy.replay import Change, Replay
from ratelimits.core.clock import SECONDS_PER_DAY, as_datetime

PERIOD_DAYS = (1, 7, 30)
MOST_DIMENSIONS = 2000
DIMENSIONS_PER_READ = 1000


class Comparison(NamedTuple):
    dimension: Dimension
    proposed: Timeline
    recorded: Timeline


class Totals(NamedTuple):
    warned: int
    controlled: int
    clients_controlled: int
    time_in_control: timedelta
    requests_in_control: int
    orders_in_control: int

    @classmethod
    def of(cls, courses: Iterable[tuple[Dimension, Timeline]]) -> "Totals":
        affected = [(dimension, course) for dimension, course in courses if course.episodes]
        never_controlled = actions.never_controlled()
        controlled = [
            pair for pair in affected if pair[1].controlled and pair[0].action not in never_controlled
        ]
        orders: defaultdict[tuple[int, str], set[int]] = defaultdict(set)
        for dimension, course in controlled:
            orders[dimension.account_id, dimension.carrier].update(
                *(each.orders for each in course.controlled)
            )
        return cls(
            len(affected),
            len(controlled),
            len({dimension.account_id for dimension, _ in controlled}),
            sum((course.time_in_control for _, course in controlled), timedelta()),
            sum(episode.requests for _, course in controlled for episode in course.controlled),
            sum(map(len, orders.values())),
        )


class Trial:
    """A replay of the last days under a rule, which may be unsaved or hold unsaved changes."""

    def __init__(self, rule: Rule, days: int, now: float) -> None:
        self.terms = rule.as_terms()
        # Counts are stored only as far as the latest evaluation.
        evaluated = Dimension.objects.aggregate(until=Max("window_end"))["until"]
        self._end = slots.latest_complete(min(now, evaluated.timestamp()) if evaluated else now)
        self._start = slots.latest_complete(self._end - days * SECONDS_PER_DAY)
        self._origin = self._start - self.terms.window_hours * 3600
        self.start, self.end = as_datetime(self._start), as_datetime(self._end)

        matching, governed = self._find_dimensions(rule)
        self.outranked = matching - len(governed)
        self.left_out = len(governed[MOST_DIMENSIONS:])
        chosen = Dimension.objects.filter(pk__in=governed[:MOST_DIMENSIONS]).select_related("account__client")
        self.comparisons = sorted(self._compare(list(chosen.order_by("pk"))), key=_harm, reverse=True)
        self.proposed = Totals.of((each.dimension, each.proposed) for each in self.comparisons)
        self.recorded = Totals.of((each.dimension, each.recorded) for each in self.comparisons)

    def _find_dimensions(self, rule: Rule) -> tuple[int, list[int]]:
        """How many with traffic the rule matches, and those for which it would win, highest ratio first."""
        scope, rules = scope_of(rule), Rulebook.load().rules
        if saved := Rule.objects.filter(pk=rule.pk).select_related("carrier").first():
            rules.pop(scope_of(saved), None)
        rulebook = Rulebook((), rules | {scope: self.terms})
        columns = "account__environment", "account__client", "carrier", "action"
        named = {column: value for column, value in zip(columns, scope, strict=True) if value}
        matching = Dimension.objects.filter(last_slot__gt=as_datetime(self._origin), **named)
        ratio = F("requests") * 1.0 / (F("paid_orders") + self.terms.base_orders)
        rows = list(matching.order_by(ratio.desc(), "pk").values_list("pk", *columns))
        return len(rows), [pk for pk, *dimension in rows if rulebook.matches(*dimension)[0] == scope]

    def _compare(self, dimensions: list[Dimension]) -> Iterator[Comparison]:
        start, end, step = self._start - self._origin, self._end - self._origin, conf.evaluation_seconds
        replay = Replay(self.terms, range(start + step, end + 1, step))
        for position in range(0, len(dimensions), DIMENSIONS_PER_READ):
            batch = dimensions[position : position + DIMENSIONS_PER_READ]
            history = History(batch, self._origin, self._start, self._end)
            for dimension in batch:
                requests, orders = history.requests(dimension), history.orders(dimension)
                snapshot = history.at_start.get(dimension.pk)
                standing = self._first_standing(snapshot)
                changes = replay.transitions(standing, requests, orders)
                was = Change(start, snapshot.state if snapshot else State.NORMAL)
                past = end, requests, orders, self._origin
                yield Comparison(
                    dimension,
                    Timeline.of(Change(start, standing.state), changes, *past),
                    Timeline.of(was, history.changes[dimension.pk], *past),
                )

    def _first_standing(self, snapshot: Snapshot | None) -> Standing:
        """Under the same numbers the replay goes on from the record. Under others it starts from NORMAL."""
        if snapshot is None or snapshot.terms is None:
            return Standing()
        if snapshot.terms.values._replace(mode=self.terms.mode, on_miss=self.terms.on_miss) != self.terms:
            return Standing()
        return snapshot.standing if snapshot.window_end == self.start else Standing(snapshot.state)


def _harm(comparison: Comparison) -> tuple[int, timedelta, timedelta, timedelta]:
    _, proposed, recorded = comparison
    changed = proposed.time_in_warning + recorded.time_in_warning + recorded.time_in_control
    return proposed.orders_in_control, proposed.time_in_control, proposed.time_in_warning, changed
