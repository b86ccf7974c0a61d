"""Turning counts and bookings into states, a batch of accounts at a time."""

import time
from collections.abc import Iterator, Sequence

from django.db import transaction

from l2b import allowances, payments, signals, slots
from l2b.evaluation.counts import lock_accounts, move_counts
from l2b.evaluation.review import Review
from l2b.models import Dimension
from l2b.policy import State
from l2b.rulebook import Rulebook, rulebook
from ratelimits import readings
from ratelimits.models import Account
from ratelimits.store import patient

ACCOUNTS_PER_BATCH = 100


def prepare() -> list[list[int]]:
    """Write the bookings that waited out an outage, and split the accounts into batches."""
    payments.write_backlog()
    ids = list(Account.objects.order_by("pk").values_list("pk", flat=True))
    return [ids[start : start + ACCOUNTS_PER_BATCH] for start in range(0, len(ids), ACCOUNTS_PER_BATCH)]


def evaluate_batch(account_ids: Sequence[int], slot: int, now: float) -> Review:
    accounts = Account.objects.select_related("client", "plan").in_bulk(account_ids)
    meters = allowances.recount(patient, {pk: account.limits for pk, account in accounts.items()}, now)
    move_counts(list(accounts))
    with transaction.atomic():
        lock_accounts(list(accounts))
        readings.record(meters)
        signals.meters_recorded.send(Review, accounts=accounts, meters=meters, now=now)
        # Rules are read under the lock, so that a change which ops have just saved is never undone.
        review = Review(accounts, rulebook.refreshed(), now)
        review.evaluate(slots.as_datetime(slot))
    return review


def evaluate(now: float) -> Iterator[Review]:
    """Evaluate the latest complete slot for every account, in this process."""
    for batch in prepare():
        yield evaluate_batch(batch, slots.latest_complete(now), now)


@transaction.atomic
def adopt_rules() -> list[str]:
    """Call after changing rules, in the same transaction. Returns what ops should be told of the effect."""
    account_ids = list(
        Dimension.objects.exclude(state=State.NORMAL).values_list("account", flat=True).distinct()
    )
    lock_accounts(account_ids)
    # Not the shared mirror: it must not see rules that may yet be rolled back.
    review = Review(
        Account.objects.select_related("client", "plan").in_bulk(account_ids), Rulebook.load(), time.time()
    )
    review.adopt_modes()
    return review.effects()
