"""The stored past of some dimensions. Times are whole seconds since `origin`."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db import models
from django.db.models import F, OuterRef, Subquery, Value
from django.db.models.functions import Cast, Ceil

from l2b.models import Booking, Dimension, SlotCount, Snapshot
from l2b.policy.replay import SECOND, Change, Series
from ratelimits.core.clock import as_datetime


class Packed(models.Aggregate):
    """Eight bytes for each number. Sending millions as rows, or as an array, takes several times as long."""

    template = "string_agg(int8send(%(expressions)s), '')"
    output_field = models.BinaryField()


class History:
    def __init__(self, dimensions: Sequence[Dimension], origin: int, start: int, end: int) -> None:
        """Counts and bookings are read from `origin`, and states from `start`. All three are timestamps."""
        self.origin = origin
        self._ids = [dimension.pk for dimension in dimensions]
        since, begun, until = map(as_datetime, (origin, start, end))
        counts = SlotCount.objects.filter(dimension__in=self._ids, slot__gt=since, slot__lte=until)
        self._requests = dict(
            counts.values_list("dimension").annotate(points=self._points("slot", F("live")))
        )
        bookings = Booking.objects.counting().filter(
            account__in={dimension.account_id for dimension in dimensions},
            carrier__in={dimension.carrier for dimension in dimensions},
            booked_at__gt=since,
            booked_at__lte=until,
        )
        orders = bookings.values_list("account", "carrier").annotate(points=self._points("booked_at", 1))
        self._orders = {(account_id, carrier): points for account_id, carrier, points in orders}
        self.at_start = self._latest_snapshots(begun)
        self.changes = self._changes(begun, until)

    def requests(self, dimension: Dimension) -> Series:
        return _unpack(self._requests.get(dimension.pk, b""))

    def orders(self, dimension: Dimension) -> Series:
        return _unpack(self._orders.get((dimension.account_id, dimension.carrier), b""))

    def _points(self, moment: str, amount: Any) -> Packed:
        epoch = models.Func(Value("epoch"), moment, function="date_part", output_field=models.FloatField())
        return Packed((Cast(Ceil(epoch), models.BigIntegerField()) - self.origin) * SECOND + amount)

    def _latest_snapshots(self, moment: datetime) -> dict[int, Snapshot]:
        earlier = Snapshot.objects.filter(dimension=OuterRef("pk"), window_end__lte=moment)
        latest = Subquery(earlier.order_by("-window_end").values("pk")[:1])
        ids = Dimension.objects.filter(pk__in=self._ids).values_list(latest, flat=True)
        snapshots = Snapshot.objects.filter(pk__in=ids).select_related("terms")
        return {snapshot.dimension_id: snapshot for snapshot in snapshots}

    def _changes(self, start: datetime, end: datetime) -> defaultdict[int, list[Change]]:
        changes = defaultdict(list)
        transitions = Snapshot.objects.transitions().filter(
            dimension__in=self._ids, window_end__gt=start, window_end__lte=end
        )
        rows: Any = transitions.order_by("window_end").values_list("dimension", "window_end", "state")
        for pk, window_end, state in rows:
            changes[pk].append(Change(int(window_end.timestamp()) - self.origin, state))
        return changes


def _unpack(packed: bytes) -> Series:
    return Series(struct.unpack(f">{len(packed) // 8}q", packed))
