"""What is true at the moment of a scrape. Figures whose store is down are left out."""

import time
from collections.abc import Iterator, Mapping

from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import Count, Min
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from l2b.bookings import events
from l2b.models import Booking, BookingAttempt, Dimension
from l2b.monitoring import contracts, reuse
from l2b.notices.watchdog import is_too_old, last_evaluation
from l2b.policy import State
from ratelimits.core import redis_keys
from ratelimits.core.database import promptly
from ratelimits.core.redis import RedisUnavailable, request_redis
from ratelimits.models import Account
from ratelimits.models.idempotency import IdempotencyRecord
from webhooks.models import Channel, Delivery


class Gauges(Collector):
    def collect(self) -> Iterator[Metric]:
        try:
            from_redis = list(_from_redis())
        except RedisUnavailable:
            from_redis = []
        try:
            from_postgres = [] if events.backlog.is_stuck else list(_from_postgres(time.time()))
        except DatabaseError:
            from_postgres = []
        yield GaugeMetricFamily("l2b_redis_up", "Whether Redis takes this node's writes.", bool(from_redis))
        yield GaugeMetricFamily(
            "l2b_postgres_up", "Whether PostgreSQL takes its writes.", bool(from_postgres)
        )
        yield from from_redis
        yield from from_postgres


def _from_redis() -> Iterator[Metric]:
    request_redis.check()
    backlog = request_redis.run("LLEN", redis_keys.LEDGER_BACKLOG)
    yield GaugeMetricFamily("l2b_ledger_backlog", "News of payments that waits for PostgreSQL.", backlog)


def _try_writing() -> None:
    """It changes no row, but meets the same locks and refusals as a payment's writes."""
    with connection.cursor() as cursor:
        for model in (Booking, BookingAttempt, IdempotencyRecord):
            cursor.execute(f"DELETE FROM {model._meta.db_table} WHERE false")


def _from_postgres(now: float) -> Iterator[Metric]:
    promptly(_try_writing)
    evaluated = last.timestamp() if (last := last_evaluation()) else 0
    stalled = is_too_old(last) and Account.objects.exists()
    yield GaugeMetricFamily("l2b_last_evaluation_timestamp_seconds", "0 before the first.", evaluated)
    yield GaugeMetricFamily("l2b_evaluation_stalled", "Whether decisions are too old to act on.", stalled)
    states = dict(Dimension.objects.seen_by_clients().values_list("state").annotate(Count("pk")))
    yield _by("state", "l2b_dimensions", "Dimensions in each state.", {s: states.get(s, 0) for s in State})
    unknown = {
        "payment": BookingAttempt.objects.outcome_unknown().count(),
        "idempotent_call": IdempotencyRecord.objects.outcome_unknown().count(),
    }
    yield _by("kind", "l2b_unknown_outcomes", "Calls that ops must settle with the supplier.", unknown)
    failing = Channel.objects.failing().count()
    yield GaugeMetricFamily("l2b_failing_channels", "Channels whose latest attempt failed.", failing)
    outbox = Delivery.objects.pending().aggregate(size=Count("pk"), next_due=Min("due_at"))
    yield GaugeMetricFamily("l2b_pending_notices", "Notices not yet delivered.", outbox["size"])
    overdue = max(0, now - outbox["next_due"].timestamp()) if outbox["next_due"] else 0
    yield GaugeMetricFamily("l2b_notices_overdue_seconds", "How late the most overdue is.", overdue)
    yield from contracts.gauges()
    yield from reuse.gauges(now)


def _by(label: str, name: str, description: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(name, description, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
