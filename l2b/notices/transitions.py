"""Announcing changes of state."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.dispatch import receiver
from django.utils import timezone

from l2b.evaluation import signals
from l2b.evaluation.review import Review, Step
from l2b.notices.wording.transitions import STATE_CHANGED
from l2b.policy import Measure, Mode, State, Terms, two_decimals
from l2b.usage import timestamp
from webhooks import outbox
from webhooks.events import Event

# A review dated further back than this is replaying history.
OLD_NEWS = timedelta(hours=1)
VISIBLE = (Mode.OBSERVE, Mode.ENFORCE)


@receiver(signals.reviewed)
def announce(review: Review, **signal: Any) -> None:
    if timezone.now() - review.now < OLD_NEWS:
        outbox.enqueue(event for step in review.steps for event in _events(review, step))


def _events(review: Review, step: Step) -> Iterator[Event]:
    if not step.is_transition and step.mode == step.previous_mode:
        return
    account, terms = review.accounts[step.dimension.account_id], review.terms_used(step.dimension)

    def data(previous_state: str, state: str, terms: Terms | None) -> dict[str, Any]:
        return {
            "clientCode": account.client.code,
            "environment": account.environment,
            "carrier": step.dimension.carrier,
            "action": step.dimension.action,
            "previousState": previous_state,
            "state": state,
            "enforced": step.mode == Mode.ENFORCE,
            "reason": step.reason,
            "mode": terms.mode if terms else None,
            "onMiss": terms.on_miss if terms else None,
            **_figures(review, step, terms),
        }

    # Whoever was told that requests are blocked, or soon may be, is told when that no longer holds.
    is_reprieved = step.previous_mode == Mode.ENFORCE != step.mode and step.previous_state != State.NORMAL
    is_news = step.is_transition or is_reprieved
    for_ops = data(step.previous_state, step.dimension.state, terms) if is_news else None
    # To a client, a shadow rule is no rule, and with no rule it is NORMAL.
    is_visible = step.mode in VISIBLE
    seen_before = step.previous_state if step.previous_mode in VISIBLE else State.NORMAL
    seen_now = step.dimension.state if is_visible else State.NORMAL
    for_client = None
    if seen_before != seen_now or (is_news and is_visible and seen_now != State.NORMAL):
        for_client = data(seen_before, seen_now, terms if is_visible else None)

    is_shared = for_ops == for_client
    if for_ops:
        yield Event(STATE_CHANGED, for_ops, account.client, account.environment, to_client=is_shared)
    if for_client and not is_shared:
        yield Event(STATE_CHANGED, for_client, account.client, account.environment, to_ops=False)


def _figures(review: Review, step: Step, terms: Terms | None) -> dict[str, Any]:
    dimension = step.dimension
    end = dimension.window_end or review.now
    measure = Measure(dimension.requests, dimension.paid_orders, terms) if terms else None
    return {
        "currentL2b": measure and two_decimals(measure.ratio),
        "limit": terms and two_decimals(terms.limit),
        "usagePercent": measure and two_decimals(measure.usage_percent),
        "requests": measure and measure.requests,
        "paidOrders": measure and measure.paid_orders,
        "baseOrders": terms and terms.base_orders,
        "allowedRequests": measure and two_decimals(measure.allowed_requests),
        "windowMinutes": terms and terms.window_hours * 60,
        "windowStart": terms and timestamp(end - timedelta(hours=terms.window_hours)),
        "windowEnd": timestamp(end),
        "evaluatedAt": timestamp(review.now),
    }
