"""A turn is a short spell of sending to one channel, by one worker, while it holds the channel's lease.

A delivery stays due until its outcome is recorded. So whenever a worker dies, its leases run out and
another sends the same notices again.
"""

import logging
import time
import traceback
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import NamedTuple

from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from webhooks.conf import conf
from webhooks.models import Channel, Delivery
from webhooks.transports import TRANSPORTS
from webhooks.transports.base import Due, Failure, Parcel, Transport, Verdict

logger = logging.getLogger("l2b.webhooks")

LEASE = timedelta(seconds=12)
# No message is started after this long, so that outcomes are recorded and others get their turn.
TURN_SECONDS = 1
CLAIMS_LOCK = int.from_bytes(b"l2b:send") >> 1

OLDEST_DUE = f"""
    SELECT channel.id, due.* FROM unnest(%s::bigint[], %s::int[]) AS channel (id, most), LATERAL (
        SELECT {", ".join(Due._fields)} FROM {Delivery._meta.db_table}
        WHERE channel_id = channel.id AND status = 'pending' AND due_at <= %s
        ORDER BY due_at, id LIMIT channel.most
    ) AS due ORDER BY due.id
"""


class Outcome(NamedTuple):
    parcel: Parcel
    at: datetime
    seconds: float
    failure: Failure | None


@dataclass(eq=False)
class Turn:
    channel: Channel
    deliveries: list[Due] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)

    def take(self) -> None:
        """Send. It needs no database, so any thread can."""
        began = time.monotonic()
        try:
            with closing(TRANSPORTS[self.channel.kind](self.channel)) as transport:
                for parcel in transport.pack(self.deliveries):
                    failure = self._attempt(transport, parcel)
                    wants_no_more = failure and (failure.pause or failure.verdict == Verdict.GONE)
                    if wants_no_more or time.monotonic() - began > TURN_SECONDS:
                        break
        except Exception as error:  # noqa: BLE001
            # It counts against the next delivery alone, which then waits while the others go.
            done = sum(len(outcome.parcel) for outcome in self.outcomes)
            parcel = self.deliveries[done : done + 1]
            self.outcomes.append(Outcome(parcel, timezone.now(), 0, self._unexpected(error)))

    @property
    def pause(self) -> timedelta:
        asked = [outcome.failure.pause for outcome in self.outcomes if outcome.failure]
        return max([TRANSPORTS[self.channel.kind].spacing, *asked])

    def _attempt(self, transport: Transport, parcel: Parcel) -> Failure | None:
        at, began, failure = datetime.now(UTC), time.monotonic(), None
        try:
            transport.send(parcel)
        except Failure as error:
            failure = error
        self.outcomes.append(Outcome(parcel, at, time.monotonic() - began, failure))
        return failure

    def _unexpected(self, error: Exception) -> Failure:
        # The error's own words may quote the URL.
        name, where = type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
        logger.error("Sending to channel %s raised %s:\n%s", self.channel.pk, name, where)
        return Failure(f"L2B could not send it ({name}). The operator's log says more.", Verdict.OUR_FAULT)


def waiting_since(moment: datetime) -> QuerySet[Channel]:
    """The channels that were free, with something due, by then."""
    has_work = Exists(Delivery.objects.due(moment).filter(channel=OuterRef("pk")))
    return Channel.objects.filter(Q(busy_until=None) | Q(busy_until__lte=moment), has_work, disabled_at=None)


@transaction.atomic
def claim(under_way: Collection[Turn]) -> list[Turn]:
    """Lease as many waiting channels as there is room for, those that were served longest ago first."""
    with connection.cursor() as cursor:
        # One claim at a time, because channels that share a robot are different rows.
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [CLAIMS_LOCK])
    now = timezone.now()
    chosen = islice(_next_channels(under_way, now), conf.max_senders - len(under_way))
    turns = {channel.pk: Turn(channel) for channel in chosen}
    if turns:
        renew(turns.values())
        limits = [TRANSPORTS[turn.channel.kind].most_per_turn for turn in turns.values()]
        with connection.cursor() as cursor:
            cursor.execute(OLDEST_DUE, [list(turns), limits, now])
            for row in cursor.fetchall():
                turns[row[0]].deliveries.append(Due._make(row[1:]))
    return [turn for turn in turns.values() if turn.deliveries]


def renew(turns: Collection[Turn]) -> None:
    Channel.objects.filter(pk__in=[turn.channel.pk for turn in turns]).update(
        busy_until=timezone.now() + LEASE
    )


def _next_channels(under_way: Collection[Turn], now: datetime) -> Iterator[Channel]:
    # Dead receivers are slow, so they get half of the senders at most.
    room_for_failing = conf.max_senders // 2 - sum(bool(turn.channel.failing_since) for turn in under_way)
    waiting = waiting_since(now).exclude(pk__in=[turn.channel.pk for turn in under_way])
    waiting = waiting.order_by(F("busy_until").asc(nulls_first=True), "pk")
    if room_for_failing <= 0:
        waiting = waiting.filter(failing_since=None)
    busy_robots: set[str | None] | None = None
    for channel in waiting.iterator(chunk_size=conf.max_senders):
        if channel.failing_since and room_for_failing <= 0:
            continue
        if channel.robot:
            busy_robots = _busy_robots(now) if busy_robots is None else busy_robots
            if channel.robot in busy_robots:
                continue
            busy_robots.add(channel.robot)
        room_for_failing -= bool(channel.failing_since)
        yield channel


def _busy_robots(now: datetime) -> set[str | None]:
    return {
        channel.robot for channel in Channel.objects.filter(kind=Channel.Kind.DINGTALK, busy_until__gt=now)
    }
