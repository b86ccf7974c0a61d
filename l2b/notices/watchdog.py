# ruff: noqa: RUF001
"""Noticing that Celery has stopped. Web workers do it, since Celery cannot."""

from datetime import datetime, timedelta
from typing import Any

from django.db import DatabaseError, connection, transaction
from django.dispatch import receiver
from django.utils import timezone

from l2b.counting import slots
from l2b.evaluation import signals
from l2b.usage import timestamp
from ratelimits.core import bulk
from ratelimits.core.clock import as_datetime
from ratelimits.models import Account
from webhooks import leases, outbox
from webhooks.dispatcher import dispatcher
from webhooks.events import Data, Event, Message, Text, event_type
from webhooks.models import Occasion

STALLED = "l2b.evaluation_stalled"
LAST_EVALUATION = "evaluated"
CHECK_SECONDS = 10
# Celery sweeps every 5 seconds, so a notice that has waited this long has nobody to send it.
UNATTENDED = timedelta(seconds=20)


@receiver(signals.meters_recorded)
def note_evaluation(now: float, **signal: Any) -> None:
    # After the commit, or every batch would queue for this one row.
    row = {"key": LAST_EVALUATION, "at": as_datetime(now)}
    transaction.on_commit(lambda: bulk.upsert(Occasion, [row], unique=["key"], merge=bulk.GREATEST))


def last_evaluation() -> datetime | None:
    return Occasion.objects.filter(key=LAST_EVALUATION).values_list("at", flat=True).first()


def is_too_old(evaluation: datetime | None) -> bool:
    return evaluation is None or (timezone.now() - evaluation).total_seconds() > slots.decision_lifetime()


class Watchdog:
    def __init__(self) -> None:
        self.watching_since = timezone.now()

    def watch(self) -> None:
        try:
            self._announce_a_stall()
            if leases.waiting_since(timezone.now() - UNATTENDED).exists():
                dispatcher.wake()
        except DatabaseError:
            # The poll of configuration reports the outage. Evaluation gets its time to catch up afterwards.
            self.watching_since = timezone.now()
        finally:
            connection.close()

    def _announce_a_stall(self) -> None:
        # A site that has only just started has not stalled, however long it was off.
        if not is_too_old(self.watching_since):
            return
        last = last_evaluation()
        if is_too_old(last) and Account.objects.exists():
            data = {"lastEvaluatedAt": last and timestamp(last)}
            if outbox.enqueue([Event(STALLED, data, once=f"{STALLED}:{data['lastEvaluatedAt']}")]):
                dispatcher.wake()


@event_type(STALLED, "Evaluation has stalled", for_clients=False)
def describe(data: Data) -> Message:
    return Message(
        Text("Look-to-book evaluation has stalled", "查订比评估已停滞"),
        Text(
            "Decisions are out of date, so every request passes and nobody is controlled. "
            "Counts are kept for 72 hours.",
            "评估结果已过期，所有请求均被放行，管控不再生效。计数可保留 72 小时。",
        ),
        facts=[(Text("Last evaluation", "上次评估"), data["lastEvaluatedAt"] or Text("never", "从未"))],
        advice=[
            Text(
                "Check that Celery's worker and beat are running, and that they reach Redis and PostgreSQL.",
                "请检查 Celery 的 worker 和 beat 是否在运行，以及能否连接 Redis 和 PostgreSQL。",
            )
        ],
    )
