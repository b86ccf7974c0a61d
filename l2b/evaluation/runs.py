"""Turning counts and bookings into states, a batch of accounts at a time."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence

from django.db import transaction

from l2b.bookings import allowances, events
from l2b.counting import slots
from l2b.counting.moving import accounts_by_id, in_batches, lock_accounts, move_counts
from l2b.evaluation import contracts, reuse, signals
from l2b.evaluation.apply_changes import settle_lapsed
from l2b.evaluation.review import Review
from l2b.evaluation.rules import rulebook
from l2b.models import Carrier
from ratelimits.core import collector
from ratelimits.core.clock import as_datetime
from ratelimits.core.redis import background_redis, request_redis
from ratelimits.limits import readings
from ratelimits.models import Account

logger = logging.getLogger("l2b.evaluation")


def prepare() -> list[list[int]]:
    """Catch up on waiting bookings, expired overrides and carriers' totals, and batch the accounts."""
    request_redis.probe()  # a Celery worker has no background job to end an outage
    background_redis.ping()  # bookings may be waiting there, and none may be missed
    events.backlog.write_all()
    events.settle_confirmed(time.time())
    settle_lapsed(time.time())
    batches = in_batches(list(Account.objects.order_by("pk").values_list("pk", flat=True)))
    # A contract is shared among all accounts at once, so it cannot wait for each batch to move its counts.
    for batch in batches if Carrier.objects.exclude(contract_limit=None).exists() else ():
        _move_counts(accounts_by_id(batch), time.time())
    for review in (contracts.review, reuse.review):
        try:
            review(time.time())
        except Exception:
            logger.exception("%s failed. Clients are evaluated all the same.", review.__module__)
    return batches


@collector.paused()
def _move_counts(accounts: Mapping[int, Account], now: float) -> None:
    rules = rulebook.refreshed()

    def has_rule(account_id: int, carrier: str, action: str) -> bool:
        account = accounts[account_id]
        return rules.ruling(account.environment, account.client_id, carrier, action, now).terms is not None

    move_counts(list(accounts), has_rule)


@collector.paused()
def evaluate_batch(account_ids: Sequence[int], slot: int, now: float) -> Review:
    accounts = accounts_by_id(account_ids)
    meters = allowances.recount(
        background_redis, {pk: account.limits for pk, account in accounts.items()}, now
    )
    _move_counts(accounts, now)
    with transaction.atomic():
        lock_accounts(list(accounts))
        readings.record(meters)
        signals.meters_recorded.send(Review, accounts=accounts, meters=meters, now=now)
        # Rules are read under the lock, so that a change which ops have just saved is never undone.
        review = Review(accounts, rulebook.refreshed(), now)
        review.evaluate(as_datetime(slot))
    return review


def evaluate(now: float) -> Iterator[Review]:
    """Evaluate the latest complete slot for every account, in this process."""
    for batch in prepare():
        yield evaluate_batch(batch, slots.latest_complete(now), now)
