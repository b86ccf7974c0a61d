"""Recording finished turns: the log, the next attempts, and each channel's health."""

import logging
import random
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from ratelimits.core import bulk
from webhooks import channels, outbox, wording
from webhooks.events import Event
from webhooks.leases import Turn
from webhooks.models import Attempt, Channel, Delivery
from webhooks.transports.base import Due, Failure, Verdict

logger = logging.getLogger("l2b.webhooks")

# After each failed attempt. They add up to more than three days, which outlasts a weekend.
WAITS = [
    *(timedelta(seconds=seconds) for seconds in (5, 30, 120, 600, 1800)),
    *(timedelta(hours=hours) for hours in (2, 5, 10, 14, 20, 24)),
]
JITTER = 0.1
# A channel is disabled when it has failed both this long and this often, with no success between.
PATIENCE, MOST_FAILURES = timedelta(days=3), 10
LONGEST_ERROR = 300
HEALTH = ("id", "busy_until", "failures", "failing_since", "last_error")


@transaction.atomic
def record(turns: Collection[Turn]) -> list[Channel]:
    """Write the outcomes and end the leases. Returns the channels that this disabled."""
    now = timezone.now()
    # Read afresh: an owner may have removed or disabled a channel meanwhile.
    stored = Channel.objects.select_for_update(no_key=True).in_bulk([turn.channel.pk for turn in turns])
    attempts, deliveries, lost = [], [], []
    for turn in turns:
        if (channel := stored.get(turn.channel.pk)) is None:
            continue
        channel.busy_until = now + turn.pause
        is_lost = False
        for parcel, at, seconds, failure in turn.outcomes:
            error = _printable(failure) if failure else ""
            is_lost = _note_health(channel, failure, error, now)
            attempt = {"at": at, "milliseconds": round(seconds * 1000), "error": error}
            # One draw for the parcel, so that a digest is retried whole.
            stretch = 1 + JITTER * random.random()
            for delivery in parcel:
                attempts.append(attempt | {"delivery_id": delivery.id})
                deliveries.append(_after(delivery, channel, failure, now, stretch))
        if is_lost and not channel.disabled_at:
            lost.append(channel)
    bulk.insert(Attempt, attempts)
    bulk.update(Delivery, deliveries)
    bulk.update(Channel, [{name: getattr(channel, name) for name in HEALTH} for channel in stored.values()])
    for channel in lost:
        logger.warning("Channel %s, the %s, is disabled: %s", channel.pk, channel, channel.last_error)
        channels.disable(channel)
    outbox.enqueue(map(_disabling, lost))
    return lost


def _disabling(channel: Channel) -> Event:
    # Ops have no owner to mail, so their channels in both environments hear of one of their own.
    environment = channel.environment if channel.client else None
    return Event(wording.DISABLED, channels.failure_report(channel), channel.client, environment)


def _after(
    delivery: Due, channel: Channel, failure: Failure | None, now: datetime, stretch: float
) -> dict[str, Any]:
    status, due_at = Delivery.Status.PENDING, None
    if failure is None:
        status = Delivery.Status.DELIVERED
    elif failure.verdict == Verdict.REFUSED or delivery.tries >= len(WAITS) or channel.disabled_at:
        status = Delivery.Status.FAILED
    else:
        due_at = now + max(WAITS[delivery.tries] * stretch, failure.pause)
    return {"id": delivery.id, "status": status, "due_at": due_at, "tries": delivery.tries + 1}


def _note_health(channel: Channel, failure: Failure | None, error: str, now: datetime) -> bool:
    """Returns whether to give the channel up."""
    channel.last_error = error
    if failure is None:
        channel.failures, channel.failing_since = 0, None
        return False
    channel.failing_since = channel.failing_since or now
    if failure.verdict == Verdict.OUR_FAULT:
        return False
    if not channel.failures:
        # The time that our own faults took is not held against it either.
        channel.failing_since = now
    channel.failures += 1
    keeps_failing = channel.failures >= MOST_FAILURES and now - channel.failing_since >= PATIENCE
    return failure.verdict == Verdict.GONE or keeps_failing


def _printable(failure: Failure) -> str:
    return "".join(c if c.isprintable() else " " for c in str(failure)[:LONGEST_ERROR])
