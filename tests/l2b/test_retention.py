from datetime import UTC, date, datetime, timedelta

import pytest
from django.contrib.sessions.models import Session
from django.db import connection, transaction
from django.utils import timezone

from l2b import retention, tasks
from l2b.models import Dimension, SlotCount, Snapshot
from l2b.models.totals import DailyCount, MonthTerms
from ratelimits.models import Account, DailySearches
from ratelimits.models.idempotency import IdempotencyRecord
from webhooks.models import Channel, Delivery


def ago(**span):
    return timezone.now() - timedelta(**span)


@pytest.fixture
def dimension(configured, clock, monkeypatch):
    monkeypatch.setattr(retention, "ROWS_AT_ONCE", 2)
    account = Account.objects.get(environment="live")
    return Dimension.objects.create(account=account, carrier="VJ", action="VERIFY", last_slot=timezone.now())


def test_counts_stay_for_35_days_and_a_window_and_then_become_daily_totals(dimension, clock):
    midnight = datetime(2027, 2, 1, tzinfo=UTC)
    slots = [midnight + timedelta(minutes=5 * step) for step in range(-2, 3)]
    for slot in *slots, ago(days=37):
        SlotCount.objects.create(dimension=dimension, slot=slot, live=10, rejected=1)
    tasks.prune()
    assert SlotCount.objects.get().slot == ago(days=37)
    clock.advance(3600)
    tasks.prune()
    totals = DailyCount.objects.order_by("day").values_list("day", "live", "rejected")
    assert list(totals) == [(date(2027, 1, 31), 30, 3), (date(2027, 2, 1), 30, 3)]


def test_old_snapshots_are_thinned_to_transitions_which_stay_13_months(dimension, clock):
    for days, previous in (
        (36, ""),
        (38, ""),
        (39, ""),
        (40, ""),
        (41, "NORMAL"),
        (400, "NORMAL"),
        (410, "NORMAL"),
    ):
        Snapshot.objects.create(dimension=dimension, window_end=ago(days=days), previous_state=previous)
    kept = [ago(days=days) for days in (36, 41, 400)]
    tasks.prune()
    assert list(Snapshot.objects.order_by("pk").values_list("window_end", flat=True)) == kept
    clock.advance(2 * 86400)
    tasks.prune()
    assert Snapshot.objects.count() == 2


def test_thirteen_whole_months_of_totals_stay_and_this_months_terms_are_noted(dimension):
    for day in date(2026, 1, 31), date(2026, 2, 1):
        DailySearches.objects.create(account=dimension.account, day=day, charged=1, given_back=0)
    tasks.prune()
    assert DailySearches.objects.get().day == date(2026, 2, 1)
    assert MonthTerms.objects.get(account=dimension.account).month == date(2027, 3, 1)


def test_what_has_expired_goes_and_what_still_waits_stays(dimension):
    for key, answered_at in ("old", ago(hours=73)), ("recent", ago(hours=71)), ("unknown", None):
        dimension.account.idempotency_records.create(
            key=key, answer_due=ago(days=900), answered_at=answered_at
        )
    channel = Channel.objects.create(kind="email", target="ops@example.com")
    for status in "pending", "delivered":
        Delivery.objects.create(channel=channel, status=status, created_at=ago(days=36))
    for key, days in ("old", 1), ("open", -1):
        Session.objects.create(session_key=key, expire_date=ago(days=days))
    tasks.prune()
    assert set(IdempotencyRecord.objects.values_list("key", flat=True)) == {"recent", "unknown"}
    assert (Delivery.objects.get().status, Session.objects.get().pk) == ("pending", "open")


@transaction.atomic
def test_pruning_does_not_read_the_rows_that_stay(dimension):
    moments = [ago(minutes=5 * step) for step in range(3000)]
    SlotCount.objects.bulk_create(SlotCount(dimension=dimension, slot=moment) for moment in moments)
    Snapshot.objects.bulk_create(Snapshot(dimension=dimension, window_end=moment) for moment in moments)
    rows_read = """
        SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
        WHERE relname IN ('l2b_slotcount', 'l2b_snapshot')
    """
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE l2b_slotcount, l2b_snapshot")
        (before,) = cursor.execute(rows_read).fetchone()
        tasks.prune()
        assert cursor.execute(rows_read).fetchone()[0] - before < 20
