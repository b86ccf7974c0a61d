"""Removing old rows in short transactions, reading only the rows that go."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from importlib import import_module
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import connection
from django.db.models import Model, QuerySet

from l2b import statements
from l2b.bookings.events import LONGEST_WINDOW
from l2b.counting.buffer import Outcome
from l2b.models import Dimension, Order, SlotCount, Snapshot, UnidentifiedCalls
from l2b.models.contracts import Episode
from l2b.models.reports import ContractMonth
from l2b.models.totals import DailyCount, MonthTerms, PruningProgress
from l2b.policy.terms import WINDOW_HOURS
from ratelimits.conf import Setting, Settings
from ratelimits.core import clock
from ratelimits.models import Account, ApiKey, DailyRequests, DailySearches
from ratelimits.models.idempotency import IdempotencyRecord
from ratelimits.models.logins import Login
from webhooks.models import Delivery

OWNERS_AT_ONCE = 1000
ROWS_AT_ONCE = 10_000

# No history table has an index on time alone, which every evaluation would pay for. Each has one on
# its owner and then time, and this looks into that index once for each owner.
DELETE_OLD = """
    WITH gone AS (
        DELETE FROM {table} WHERE ctid = ANY(ARRAY(
            SELECT old.ctid FROM unnest(%(owners)s::bigint[]) owner (id), LATERAL (
                SELECT ctid FROM {table} WHERE {owner} = owner.id AND {time} < %(before)s AND {condition}
                ORDER BY {time} LIMIT %(rows)s
            ) old LIMIT %(rows)s
        )) RETURNING *
    ) {then}
    SELECT count(*) FROM gone
"""
# A slot is named by its end, so the one that ends at midnight belongs to the day before.
ADD_TO_DAILY_COUNTS = f"""
    , summed AS (
        INSERT INTO {DailyCount._meta.db_table} AS stored (dimension_id, day, {", ".join(Outcome)})
        SELECT dimension_id, ((slot - interval '1 second') AT TIME ZONE 'UTC')::date,
            {", ".join(f"sum({outcome})" for outcome in Outcome)}
        FROM gone GROUP BY 1, 2 ORDER BY 1, 2
        ON CONFLICT (dimension_id, day) DO UPDATE
        SET {", ".join(f"{outcome} = stored.{outcome} + excluded.{outcome}" for outcome in Outcome)}
    )
"""


class RetentionSettings(Settings):
    history_days = Setting(35, minimum=35)
    delivery_days = Setting(35, minimum=1)


conf = RetentionSettings()


def detail_since(now: datetime) -> datetime:
    """The first replayable evaluation needs a whole window of counts before it."""
    return now - timedelta(days=conf.history_days, hours=max(WINDOW_HOURS))


def prune(now: datetime) -> None:
    first_day = min(statements.months()[-1], detail_since(now).date())
    _delete(IdempotencyRecord.objects.expired())
    _delete(Episode.objects.filter(ended_at__lt=clock.start_of(clock.number_of(first_day))))
    _delete(ContractMonth.objects.filter(month__lt=first_day.replace(day=1)))
    _delete(Login.objects.filter(expires_at__lt=now))
    _delete_old(Order, Account, "ordered_at", now - LONGEST_WINDOW)
    Delivery.objects.prune(now - timedelta(days=conf.delivery_days))
    _delete_expired_sessions(now)

    _delete_old(SlotCount, Dimension, "slot", detail_since(now), then=ADD_TO_DAILY_COUNTS)
    _thin_snapshots(detail_since(now))
    _delete_old(Snapshot, Dimension, "window_end", clock.start_of(clock.number_of(first_day)))

    _delete_old(DailyCount, Dimension, "day", first_day)
    _delete_old(DailyRequests, ApiKey, "day", first_day)
    _delete_old(DailySearches, Account, "day", first_day)
    _delete_old(UnidentifiedCalls, Account, "day", first_day)
    _delete_old(MonthTerms, Account, "month", first_day.replace(day=1))


def _thin_snapshots(before: datetime) -> None:
    """Leave only transitions."""
    progress, _ = PruningProgress.objects.get_or_create(
        step="snapshots", defaults={"done_until": clock.start_of(0)}
    )
    condition = "window_end >= %(since)s AND previous_state = ''"
    _delete_old(Snapshot, Dimension, "window_end", before, condition=condition, since=progress.done_until)
    progress.done_until = before
    progress.save()


def _delete_old(
    model: type[Model],
    owner: type[Model],
    time: str,
    before: date,
    *,
    condition: str = "true",
    then: str = "",
    **parameters: Any,
) -> None:
    column = next(field.column for field in model._meta.fields if field.related_model is owner)
    sql = DELETE_OLD.format(
        table=model._meta.db_table, owner=column, time=time, condition=condition, then=then
    )
    for owners in _ids(owner):
        deleted = ROWS_AT_ONCE
        while deleted == ROWS_AT_ONCE:
            with connection.cursor() as cursor:
                cursor.execute(sql, parameters | {"owners": owners, "before": before, "rows": ROWS_AT_ONCE})
                (deleted,) = cursor.fetchone()


def _ids(model: type[Model]) -> Iterator[list[int]]:
    ids, last = model._default_manager.order_by("pk").values_list("pk", flat=True), 0
    while batch := list(ids.filter(pk__gt=last)[:OWNERS_AT_ONCE]):
        yield batch
        last = batch[-1]


def _delete(rows: QuerySet[Any]) -> None:
    while ids := list(rows.values_list("pk", flat=True)[:ROWS_AT_ONCE]):
        rows.filter(pk__in=ids).only("pk").delete()


def _delete_expired_sessions(now: datetime) -> None:
    store = import_module(settings.SESSION_ENGINE).SessionStore
    # Other kinds of store expire by themselves, and a host project may have no sessions.
    if hasattr(store, "get_model_class") and apps.is_installed("django.contrib.sessions"):
        _delete(store.get_model_class().objects.filter(expire_date__lt=now))
