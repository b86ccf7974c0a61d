"""How fast an account is calling, kept in its day's row as a count that halves with each interval."""

import math
from typing import Any

from django.db.models import F, FloatField, Func, Sum, Value
from django.db.models.functions import Greatest, Least, Power

from l2b.conf import conf

# PostgreSQL raises an error rather than round to zero.
MOST_HALVINGS = 60
LEAST = 1e-9


def faded(calls: float, seconds: float) -> float:
    return calls * math.exp2(-min(seconds / conf.evaluation_seconds, MOST_HALVINGS))


def merging() -> dict[str, str]:
    """For `bulk.upsert`."""
    latest = "GREATEST(stored.recent_at, excluded.recent_at)"
    halvings = f"LEAST(({latest} - {{0}}.recent_at) / {conf.evaluation_seconds}, {MOST_HALVINGS})"
    terms = (f"{row}.recent * power(0.5::float, {halvings.format(row)})" for row in ("stored", "excluded"))
    return {"recent": f"GREATEST({' + '.join(terms)}, {LEAST})", "recent_at": latest}


def per_interval(now: float, **options: Any) -> Func:
    halvings = Greatest(Value(now) - F("recent_at"), Value(0.0)) / conf.evaluation_seconds
    weight = Power(Value(0.5), Least(halvings, Value(float(MOST_HALVINGS))) + 1)
    return Sum(F("recent") * weight, output_field=FloatField(), default=0.0, **options)
