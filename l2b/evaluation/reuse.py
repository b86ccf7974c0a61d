"""Storing what reuse has saved, and learning each route's lifetimes."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import timedelta

import msgspec
from django.db import transaction

from l2b.conf import conf
from l2b.evaluation import looks
from l2b.models.reuse import Kind, ReuseDay, ReusedRoute
from l2b.policy.lifetimes import POOLED, Model, Seen
from l2b.reuse import paces, results, tallies
from l2b.reuse.tallies import Route, Row, Tally
from ratelimits.core import bulk
from ratelimits.core.clock import as_datetime
from ratelimits.core.database import take_turn
from ratelimits.core.redis import background_redis

KEPT_DAYS, MARKETS_KEPT_DAYS = 62, 7
TURN = "l2b:reuse"


@transaction.atomic
def review(now: float) -> None:
    take_turn(TURN)
    results.kept.sweep(now)
    results.shadows.sweep(now)
    by_route: defaultdict[Route, dict[Row, Tally]] = defaultdict(dict)
    for row, tally in tallies.take().items():
        by_route[row[0]][row] = tally
    for route, rows in by_route.items():
        is_live = any(kind is Kind.ROUTE for _, kind, _, _ in rows)
        _store(route, rows, _learn(route, rows, now) if is_live else None, now)


def prune(now: float) -> None:
    today = looks.today_at(now)
    for kind in Kind:
        days = MARKETS_KEPT_DAYS if kind is Kind.MARKET else KEPT_DAYS
        ReuseDay.objects.filter(kind=kind, day__lte=today - timedelta(days)).delete()
    ReusedRoute.objects.filter(searched_at__lt=as_datetime(now) - timedelta(KEPT_DAYS)).delete()


def _learn(route: Route, rows: Mapping[Row, Tally], now: float) -> Model:
    """Returns the model, which tracks the busiest markets even where it has no price to learn from."""
    stored, terms = ReusedRoute.objects.filter(name=route.name).first(), route.terms
    model = stored.model if stored else Model.cautious(terms, conf.evaluation_seconds)
    seen = {
        (market, band): Seen(each.answers, each.risk, each.changes, each.exposure, each.cut_short)
        for (_, kind, market, band), each in rows.items()
        if kind is Kind.MARKET
    }
    model.learn(seen, terms)
    ReusedRoute(
        name=route.name,
        is_observed=route.is_observed,
        reuse_seconds=terms.longest,
        stale_percent=round(terms.stale_share * 100, 6),
        has_price=terms.learns,
        learned=msgspec.to_builtins(model),
        searched_at=as_datetime(now),
    ).save()
    if model.has_evidence:
        background_redis.exchange(paces.publish(route.name, model))
    return model


def _store(route: Route, rows: Mapping[Row, Tally], model: Model | None, now: float) -> None:
    merged = defaultdict(list)
    for (_, kind, name, _), tally in rows.items():
        is_untracked = kind is Kind.MARKET and not (model and name in model.markets)
        merged[kind.value, POOLED if is_untracked else name].append(tally)
    day = {"day": looks.today_at(now), "route": route.name, "is_observed": route.is_observed}
    summed = ((kind, name, tallies.total(each)) for (kind, name), each in merged.items())
    days = [
        {"kind": kind, "name": name, "answers": round(each.answers), "reused": round(each.reused)}
        | {"ages": each.ages, "stale": each.stale}
        | day
        for kind, name, each in summed
    ]
    bulk.upsert(ReuseDay, days, unique=["kind", "name", *day], merge=bulk.ADD)
