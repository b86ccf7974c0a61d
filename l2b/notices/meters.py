"""Announcing a daily quota or a search allowance that is nearly or wholly spent."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.dispatch import receiver

from l2b.evaluation import signals
from l2b.notices.wording.meters import ALLOWANCE, QUOTA
from l2b.usage import Usage
from ratelimits.core import clock
from ratelimits.limits.readings import Reading
from ratelimits.models import Account, ApiKey
from ratelimits.models.plans import PlanMode
from webhooks import outbox
from webhooks.events import Event

THRESHOLDS = (100, 80)


@receiver(signals.meters_recorded)
def announce(
    accounts: Mapping[int, Account], meters: Mapping[int, Reading], now: float, **signal: Any
) -> None:
    today = clock.number_at(now)
    usages = {accounts[pk]: Usage(accounts[pk].limits, reading, today) for pk, reading in meters.items()}
    outbox.enqueue([*_quotas(usages), *_allowances(usages)])


def _quotas(usages: Mapping[Account, Usage]) -> Iterator[Event]:
    high = {
        key_id: (account, usage, threshold)
        for account, usage in usages.items()
        for (key_id, day), used in usage.reading.requests.items()
        if day == usage.today and (threshold := _reached(used, usage.limits.daily_quota))
    }
    for key_id, public_id in ApiKey.objects.filter(pk__in=high).values_list("pk", "public_id"):
        account, usage, threshold = high[key_id]
        yield _event(QUOTA, key_id, account, usage, threshold, {"keyId": public_id} | usage.quota(key_id))


def _allowances(usages: Mapping[Account, Usage]) -> Iterator[Event]:
    for account, usage in usages.items():
        searches = usage.searches
        if threshold := _reached(searches["used"], searches["allowance"]):
            yield _event(ALLOWANCE, account.pk, account, usage, threshold, searches)


def _reached(used: int | None, limit: int | None) -> int | None:
    """The highest threshold only: whoever has passed both since the last evaluation needs one notice."""
    if not used or not limit:
        return None
    return next((percent for percent in THRESHOLDS if used * 100 >= percent * limit), None)


def _event(
    event_type: str, subject: int, account: Account, usage: Usage, threshold: int, figures: dict[str, Any]
) -> Event:
    data = {
        "clientCode": account.client.code,
        "environment": account.environment,
        "thresholdPercent": threshold,
        "enforced": usage.limits.mode == PlanMode.ENFORCE,
        "day": clock.date_of(usage.today).isoformat(),
    }
    once = f"{event_type}:{subject}:{usage.today}:{threshold}"
    return Event(event_type, data | figures, account.client, account.environment, once=once)
