"""Searches that a worker runs while the partner polls."""

from datetime import timedelta
from typing import Any

from kombu.exceptions import OperationalError

from l2b.sandbox import inventory, offers, tasks
from l2b.sandbox.conf import conf
from l2b.sandbox.failures import Declined, Failure
from l2b.sandbox.inventory.products import Trigger
from l2b.sandbox.models import Search
from l2b.sandbox.offers import Form, Offer
from l2b.sandbox.shop import Shop
from ratelimits.core.redis import request_redis
from ratelimits.errors import Error, NotSent

PATIENCE_SECONDS = 120
POLL_FAILURES = (Failure.SEARCH_NOT_FOUND, Failure.SEARCH_TIMED_OUT)


def start(shop: Shop, form: Form, query: inventory.Query) -> str:
    """Returns the id to poll."""
    search = Search.objects.add(
        account_id=shop.account_id, created_at=shop.now, form=form.name, query=inventory.pack_query(query)
    )
    if request_redis.is_down:
        # The broker is usually the same Redis, and would keep the partner waiting.
        tasks.run_search(search.pk)
        return search.reference
    # The worker must not sleep: it also evaluates ratios and sends notices.
    countdown = conf.sandbox_slow_seconds if query.destination == Trigger.SLOW else 0
    try:
        tasks.run_search.apply_async((search.pk,), countdown=countdown, expires=PATIENCE_SECONDS, retry=False)
    except OperationalError as error:
        message = "The search could not be queued. Retry shortly, or search without polling."
        raise NotSent(Error.SERVICE_UNAVAILABLE, message, retry_after=5) from error
    return search.reference


def poll(shop: Shop, form: Form, reference: str) -> list[Offer[Any]] | None:
    """The offers, or None while the search is running."""
    search = Search.objects.find(shop.account_id, reference, shop.now)
    if search is None or search.form != form.name:
        message = "This account has no such search, or it is over an hour old. Search again."
        raise Declined(Failure.SEARCH_NOT_FOUND, message)
    if search.offer_ids is not None:
        return [offers.unseal(shop.account_id, form, offer_id) for offer_id in search.offer_ids]
    if shop.now - search.created_at > timedelta(seconds=PATIENCE_SECONDS):
        raise Declined(Failure.SEARCH_TIMED_OUT, f"No result came within {PATIENCE_SECONDS} s. Search again.")
    return None
