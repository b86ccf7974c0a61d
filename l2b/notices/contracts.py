"""Telling ops how a contract stands, and a client that its searches may be shed."""

from contextlib import suppress
from typing import Any

from django.db.models import QuerySet
from django.db.models.signals import pre_delete
from django.dispatch import receiver
from django.urls import NoReverseMatch, reverse
from django.utils import timezone

from l2b.models.carriers import Carrier, CarrierRatio
from l2b.models.contracts import Episode
from l2b.notices.ops import tell_ops
from l2b.notices.wording import contracts as wording
from l2b.policy import two_decimals
from l2b.policy.contracts import BREACH_PERCENT, WARNING_PERCENT
from l2b.usage import timestamp
from ratelimits.models import Environment
from webhooks import outbox
from webhooks.events import Event, Text

# A threshold is announced again only after usage has fallen this many points below it.
REARM_POINTS = 5


def announce_thresholds(ratio: CarrierRatio, needs_forecast: bool, now: float) -> None:
    announced, standing = ratio.announced_percent, ratio.standing
    held = (
        percent
        for percent in (BREACH_PERCENT, WARNING_PERCENT)
        if standing.reaches(percent - REARM_POINTS if percent <= announced else percent)
        and (percent <= announced or not needs_forecast or ratio.forecast.reaches(percent))
    )
    threshold = ratio.announced_percent = next(held, 0)
    if threshold > announced:
        title = wording.REACHED.fill(carrier=ratio.carrier.code, threshold=threshold)
        _tell_ops(ratio, f"{threshold}:{int(now)}", title, wording.SEE_WHO)


def announce_loss_of_control(ratio: CarrierRatio, is_beyond_control: bool, now: float) -> None:
    """Once, until the contract has been clearly inside its limit again."""
    if is_beyond_control and not ratio.is_beyond_control:
        title = wording.BEYOND_CONTROL.fill(carrier=ratio.carrier.code)
        _tell_ops(ratio, f"beyond:{int(now)}", title, wording.WHY_BEYOND_CONTROL)
    ratio.is_beyond_control = is_beyond_control or (ratio.is_beyond_control and ratio.standing.reaches(99))


def announce_episodes(episodes: QuerySet[Episode]) -> None:
    """Each has just started or ended. A client is given only its own figures."""
    rows = episodes.select_related("carrier", "account__client")
    outbox.enqueue(map(_event, rows.defer("account__upstream_headers", "account__client__upstream_headers")))


@receiver(pre_delete, sender=Carrier)
def _end_episodes(instance: Carrier, **others: Any) -> None:
    episodes = Episode.objects.filter(
        pk__in=list(instance.episodes.filter(ended_at=None).values_list("pk", flat=True))
    )
    episodes.update(ended_at=timezone.now())
    announce_episodes(episodes)


def _event(episode: Episode) -> Event:
    account, limit = episode.account, episode.carrier.contract_limit
    data = {
        "clientCode": account.client.code,
        "environment": account.environment,
        "carrier": episode.carrier.code,
        "state": "ENDED" if episode.ended_at else "STARTED",
        "requests": episode.looks,
        "paidOrders": episode.paid_orders,
        "limit": limit and two_decimals(limit),
        "ordersNeeded": episode.orders_needed,
        "startedAt": timestamp(episode.warned_at),
        "endedAt": episode.ended_at and timestamp(episode.ended_at),
    }
    once = f"episode:{episode.pk}:{data['state']}"
    return Event(wording.SHEDDING, data, account.client, account.environment, once=once)


def _tell_ops(ratio: CarrierRatio, key: str, title: Text, advice: Text) -> None:
    carrier, path = ratio.carrier, ""
    with suppress(NoReverseMatch):  # a host project may have no admin
        path = reverse("admin:l2b_carrierratio_change", args=[carrier.pk])
    text = wording.figures(ratio, advice)
    tell_ops(f"contract:{carrier.code}:{key}", title, text, path=path, environment=Environment.LIVE)
