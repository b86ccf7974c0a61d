"""Each client's record on a carrier, and what it is asking for. Days that have settled are summed once."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from django.db.models import Count, Q

from l2b.counting import paces
from l2b.evaluation import looks
from l2b.models import Carrier
from l2b.models.contracts import SettledRecords
from l2b.policy import Action
from l2b.policy.contracts import RECORD_DAYS
from l2b.policy.sharing import DAILY_FADING, Client

Figures = defaultdict[int, list[float]]  # by account, as in `SettledRecords`


def settle(carriers: Sequence[Carrier], now: float) -> None:
    """Sum them afresh on a new day, or if the contract has come to count other actions."""
    first_day, stored = _days(now)[0], SettledRecords.objects.filter(carrier__in=carriers)
    current = dict(stored.filter(first_day=first_day).values_list("carrier", "actions"))
    due = [each for each in carriers if current.get(each.pk) != each.contract_actions]
    before = stored.in_bulk([each.pk for each in due])
    figures = {each.code: _faded(before.get(each.pk), first_day) for each in due}
    carriers_since = defaultdict(list)
    for each in due:
        carriers_since[before[each.pk].first_day if each.pk in before else date.min].append(each)
    for since, alike in carriers_since.items():
        _add_days(figures, alike, max(since, looks.first_kept_day(now)), now)
    stored.filter(carrier__in=due).delete()
    SettledRecords.objects.bulk_create(
        SettledRecords(
            carrier=carrier,
            first_day=first_day,
            actions=carrier.contract_actions,
            figures=[[pk, *own] for pk, own in figures[carrier.code].items() if own[0] + own[1] >= 1],
        )
        for carrier in due
    )


def _faded(before: SettledRecords | None, first_day: date) -> Figures:
    figures: Figures = defaultdict(lambda: [0, 0, 0])
    if before:
        fading = DAILY_FADING ** max((first_day - before.first_day).days, 0)
        figures.update((pk, [0, own * fading, orders * fading]) for pk, _, own, orders in before.figures)
    return figures


def _add_days(figures: dict[str, Figures], carriers: Sequence[Carrier], since: date, now: float) -> None:
    """The record's, and those that have left it `since`."""
    first_day, yesterday = _days(now)
    left = looks.paid(carriers, since).filter(booked_at__lt=looks.start_of(first_day))
    orders = {(code, pk): n for code, pk, n in left.values_list("carrier", "account").annotate(Count("pk"))}
    calls = looks.counted(carriers, min(since, first_day)).filter(day__lt=yesterday)
    for code, pk, settled, earlier in calls.values_list("carrier", "account").annotate(
        settled=looks.looks_where(day__gte=first_day), earlier=looks.looks_where(day__lt=first_day)
    ):
        own = figures[code][pk]
        own[0] = int(settled)
        if earlier:  # imported orders, whose looks nobody counted, would flatter it for months
            own[1:] = own[1] + int(earlier), own[2] + orders.get((code, pk), 0)


def clients(carriers: Sequence[Carrier], now: float) -> dict[str, dict[int, Client]]:
    """By carrier and account. They must have been settled today."""
    first_day, yesterday = _days(now)
    found: dict[str, dict[int, Any]] = {each.code: defaultdict(lambda: [0] * 6) for each in carriers}
    settled = SettledRecords.objects.filter(carrier__in=carriers).values_list("carrier__code", "figures")
    for code, figures in settled:
        found[code].update((pk, [own, 0, 0, 0, *earlier]) for pk, own, *earlier in figures)
    orders = looks.paid(carriers, first_day).values_list("carrier", "account")
    for code, pk, count in orders.annotate(Count("pk")):
        found[code][pk][1] = count
    is_search = Q(action=Action.SEARCH)
    lately = looks.counted(carriers, yesterday).values_list("carrier", "account")
    for code, pk, own, *pace in lately.annotate(
        looks=looks.LOOKS,
        searches=paces.per_interval(now, filter=is_search),
        others=paces.per_interval(now, filter=~is_search),
    ):
        found[code][pk][0] += int(own)
        found[code][pk][2:4] = pace
    return {code: {pk: Client(*each) for pk, each in own.items()} for code, own in found.items()}


def _days(now: float) -> tuple[date, date]:
    """The first of a record, and the first whose counts may still arrive."""
    today = looks.today_at(now)
    return today - timedelta(RECORD_DAYS - 1), today - timedelta(1)
