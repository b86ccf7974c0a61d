"""A dimension's past as its client may know it. What a shadow rule recorded is never read out."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import DateTimeField, ExpressionWrapper, F, Max, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import TruncHour

from l2b.counting.buffer import Outcome
from l2b.models import Dimension, SlotCount, Snapshot
from l2b.policy import Mode, State
from l2b.transfer.streaming import stream

SEEN_MODES = (Mode.OBSERVE, Mode.ENFORCE)
IS_SEEN = Q(terms__mode__in=SEEN_MODES)
OUTCOMES = [outcome.value for outcome in Outcome]
HOURLY_COLUMNS = ["hour_start", "carrier", "action", *OUTCOMES]


class Sample(NamedTuple):
    at: datetime
    usage: float | None  # None while, to the client, there was no rule
    state: str


class Transition(NamedTuple):
    snapshot: Snapshot
    previous_state: str


def samples(dimension: Dimension, since: datetime) -> list[Sample]:
    """Oldest first, ending with the latest evaluation."""
    snapshots = dimension.snapshots.filter(window_end__gte=since).order_by("window_end")
    found = [
        Sample(at, usage, state) if mode in SEEN_MODES else Sample(at, None, State.NORMAL)
        for at, usage, state, mode in snapshots.values_list(
            "window_end", "usage_percent", "state", "terms__mode"
        )
        if at
    ]
    if dimension.window_end and dimension.window_end >= since:
        found.append(Sample(dimension.window_end, dimension.usage_percent, dimension.state))
    return found


def trends(dimensions: Iterable[Dimension], since: datetime) -> dict[int, list[float]]:
    """By dimension, the highest usage of each hour."""
    snapshots = Snapshot.objects.filter(IS_SEEN, dimension__in=dimensions, window_end__gte=since)
    hours = snapshots.annotate(hour=TruncHour("window_end", tzinfo=UTC)).values_list("dimension", "hour")
    found = defaultdict(list)
    for pk, _, usage in hours.annotate(Max("usage_percent")).order_by("hour"):
        found[pk].append(usage)
    return found


def transitions(dimension: Dimension, most: int) -> list[Transition]:
    """Latest first."""
    earlier = dimension.snapshots.filter(window_end__lt=OuterRef("window_end")).order_by("-window_end")
    snapshots = (
        dimension.snapshots.filter(IS_SEEN)
        .exclude(previous_state="")
        .annotate(previous_mode=Subquery(earlier.values("terms__mode")[:1]))
        .select_related("terms")
        .order_by("-window_end")
    )
    found = []
    for snapshot in snapshots[:most]:
        if snapshot.previous_mode != Mode.SHADOW:
            found.append(Transition(snapshot, snapshot.previous_state))
        elif snapshot.state != State.NORMAL:
            found.append(Transition(snapshot, State.NORMAL))
    return found


def outcomes(dimension: Dimension, start: datetime, end: datetime) -> dict[str, int]:
    return dimension.counts.filter(slot__gt=start, slot__lte=end).aggregate(
        **{outcome: Sum(outcome, default=0) for outcome in OUTCOMES}
    )


def hourly_counts(dimensions: QuerySet[Dimension]) -> Iterable[tuple[Any, ...]]:
    # A slot is named by its end, so the one that ends on the hour belongs to the hour before.
    inside_slot = ExpressionWrapper(F("slot") - timedelta(seconds=1), DateTimeField())
    rows = stream(
        SlotCount.objects.filter(dimension__in=dimensions)
        .annotate(hour=TruncHour(inside_slot, tzinfo=UTC))
        .values_list("hour", "dimension__carrier", "dimension__action")
        .annotate(*(Sum(outcome) for outcome in OUTCOMES))
        .order_by("hour", "dimension__carrier", "dimension__action")
    )
    return ((hour.replace(tzinfo=UTC), *rest) for hour, *rest in rows)
