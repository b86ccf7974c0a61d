"""Acting on what ops have changed at once, without waiting for an evaluation."""

import time
from collections.abc import Collection, Sequence
from contextlib import closing, suppress

from django.db import connection, transaction

from l2b.counting.moving import accounts_by_id, in_batches, lock_accounts
from l2b.evaluation.review import Review
from l2b.evaluation.rules import Rulebook, rulebook
from l2b.models import Dimension
from l2b.models.overrides import Kind, Override
from l2b.policy import State
from ratelimits.core import database_health
from ratelimits.core.clock import as_datetime
from ratelimits.core.database_health import DATABASE_OUTAGE
from ratelimits.core.redis import RedisUnavailable, background_redis, request_redis
from ratelimits.errors import Refusal
from ratelimits.limits import readings


def adopt_rules() -> list[str]:
    """Call after changing rules, in the same transaction. Returns what ops should be told of the effect."""
    return _adopt(_watched_accounts(), time.time()).effects()


def adopt_overrides(overrides: Collection[Override], now: float) -> None:
    """Call once the start or end of these has been committed."""
    account_ids = set()
    for override in overrides:
        if override.kind == Kind.CONTROL_OFF:
            account_ids.update(_watched_accounts())
        elif override.account_id and override.kind == Kind.GRANT_SEARCHES:
            # If Redis misses this, the next evaluation recounts anyway.
            with suppress(RedisUnavailable):
                request_redis.exchange(readings.note_new_bookings(override.account_id))
        elif override.account_id:
            account_ids.add(override.account_id)
    for batch in in_batches(sorted(account_ids)):
        _adopt(batch, now)


def settle_lapsed(now: float) -> None:
    """Let go of the dimensions that expired overrides held. Several processes may do this at once."""
    if lapsed := list(Override.objects.lapsed(as_datetime(now))):
        adopt_overrides(lapsed, now)
        Override.objects.filter(pk__in=[override.pk for override in lapsed]).update(is_settled=True)


def settle_on_time() -> None:
    """Web workers act on expiries themselves, so that none waits for an evaluation or depends on Celery."""
    now = time.time()
    with suppress(Refusal, *DATABASE_OUTAGE), closing(connection):
        if not database_health.is_down() and any(expiry <= now for expiry in rulebook.current.expiries):
            settle_lapsed(now)


def _watched_accounts() -> list[int]:
    return list(Dimension.objects.exclude(state=State.NORMAL).values_list("account", flat=True).distinct())


@transaction.atomic
def _adopt(account_ids: Sequence[int], now: float) -> Review:
    lock_accounts(account_ids)
    # Someone waits for this, so a Redis that is known to be down is not asked.
    redis = request_redis if request_redis.is_down else background_redis
    # Not the shared cache: it must not see rules that may yet be rolled back.
    review = Review(accounts_by_id(account_ids), Rulebook.load(), now, redis)
    review.adopt_changes()
    return review
