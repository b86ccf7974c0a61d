"""Sharing each enforced contract's room, and keeping the episodes of the clients that get too little."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Q

from l2b.conf import conf
from l2b.evaluation import client_records, shares
from l2b.evaluation.rules import Rulebook, Ruling, rulebook
from l2b.models.carriers import CarrierRatio
from l2b.models.contracts import Episode
from l2b.notices import contracts as notices
from l2b.policy import Action, sharing
from l2b.policy.contracts import Period
from l2b.policy.sharing import Client
from ratelimits.core import bulk
from ratelimits.core.clock import as_datetime
from ratelimits.core.redis import RedisUnavailable, background_redis
from ratelimits.models import Account, Environment

logger = logging.getLogger("l2b.evaluation")

CHANGING = ("id", "quiet", "searches", "looks", "paid_orders", "ended_at")
IDLE, UNRULED = Client(0, 0, 0), Ruling(None)

Row = dict[str, Any]  # of an `Episode`. There may be thousands, and models would take most of the time


def review(ratios: Sequence[CarrierRatio], periods: Mapping[str, Period], slot: int, now: float) -> None:
    rules = rulebook.refreshed()
    episodes: defaultdict[int, dict[int, Row]] = defaultdict(dict)
    for row in Episode.objects.open().values("account_id", "carrier_id", *CHANGING):
        episodes[row["carrier_id"]][row["account_id"]] = dict(row)
    # Two beats may send a slot twice, and a warning must last a whole evaluation.
    due = [ratio for ratio in ratios if ratio.carrier.code in rules.enforced and ratio.shared_for < slot]
    clients = client_records.clients([ratio.carrier for ratio in due], now) if due else {}
    client_ids = dict(Account.objects.values_list("pk", "client")) if due and rules.expiries else {}
    for ratio in due:
        code = ratio.carrier.code
        _share(
            ratio,
            periods[code],
            clients[code],
            episodes[ratio.pk],
            _overrides(rules, client_ids, code, now),
            now,
        )
        ratio.shared_for = slot
    for ratio in ratios:
        if ratio.carrier.code not in rules.enforced:
            ratio.is_beyond_control = False
            for row in episodes.get(ratio.pk, {}).values():
                row["ended_at"] = as_datetime(now)
    _store(
        [row for rows in episodes.values() for row in rows.values()],
        {each.pk: each.carrier.code for each in ratios},
        now,
    )


def _overrides(
    rules: Rulebook, client_ids: Mapping[int, int], code: str, now: float
) -> Callable[[int], Ruling]:
    """Nearly always there is no override at all, and then no client ids."""
    if not client_ids:
        return lambda account_id: UNRULED
    return lambda account_id: rules.ruling(
        Environment.LIVE, client_ids.get(account_id, 0), code, Action.SEARCH, now
    )


def _share(
    ratio: CarrierRatio,
    period: Period,
    clients: dict[int, Client],
    episodes: dict[int, Row],
    ruling_of: Callable[[int], Ruling],
    now: float,
) -> None:
    for pk in clients.keys() | episodes.keys():
        ruling, is_warned = ruling_of(pk), pk in episodes
        if is_warned or ruling is not UNRULED:
            # A freeze starts nothing, and that includes the shedding of a client that has only been warned.
            is_shed = is_warned and episodes[pk]["searches"] is not None and not episodes[pk]["quiet"]
            is_exempt = ruling.is_spared or (ruling.is_frozen and not is_shed)
            clients[pk] = Client(*clients.get(pk, IDLE)[:6], ruling.granted_orders, is_exempt, is_warned)
    shared = sharing.share(period, clients, conf.evaluation_seconds)
    notices.announce_loss_of_control(ratio, shared.is_beyond_control, now)
    for pk in shared.short - episodes.keys():
        episodes[pk] = {
            "account_id": pk,
            "carrier_id": ratio.pk,
            "warned_at": as_datetime(now),
            "quiet": 0,
            "ended_at": None,
        }
    for pk, row in episodes.items():
        client, quiet = clients[pk], shared.quiet_after(pk, row["quiet"])
        row["searches"], row["quiet"] = shared.searches.get(pk), quiet or 0
        row["looks"], row["paid_orders"] = client.looks, client.orders + client.granted_orders
        if quiet is None or ruling_of(pk).is_spared:
            row["ended_at"] = as_datetime(now)


def _store(rows: list[Row], codes: Mapping[int, str], now: float) -> None:
    bulk.update(Episode, [{name: row[name] for name in CHANGING} for row in rows if "id" in row])
    bulk.insert(Episode, [row for row in rows if "id" not in row])
    if any("id" not in row or row["ended_at"] for row in rows):
        moment = as_datetime(now)
        notices.announce_episodes(Episode.objects.filter(Q(warned_at=moment) | Q(ended_at=moment)))
    searches: dict[int, dict[str, float | None]] = {row["account_id"]: {} for row in rows}
    for row in rows:
        if not row["ended_at"]:
            searches[row["account_id"]][codes[row["carrier_id"]]] = row["searches"]
    transaction.on_commit(partial(_publish, searches, now))


def _publish(searches: Mapping[int, Mapping[str, float | None]], now: float) -> None:
    try:
        background_redis.exchange([shares.publish(pk, own, now) for pk, own in searches.items()])
    except RedisUnavailable as error:
        logger.error("Contracts' shares were stored, and will be published by the next evaluation: %s", error)
