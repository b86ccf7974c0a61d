"""Evaluate the latest complete slot now."""

import time
from typing import Any

from django.core.management.base import OutputWrapper

from l2b import usage
from l2b.counting import slots
from l2b.evaluation import runs
from ratelimits.core.clock import as_datetime


def run(options: dict[str, Any], out: OutputWrapper) -> None:
    now, evaluated = time.time(), 0
    for review in runs.evaluate(now):
        evaluated += len(review.steps)
        for step in review.steps:
            if step.is_transition:
                dimension = step.dimension
                name = f"{review.accounts[dimension.account_id]} {dimension.carrier} {dimension.action}"
                out.write(f"{name}: {step.previous_state} -> {dimension.state}")
    window_end = usage.timestamp(as_datetime(slots.latest_complete(now)))
    out.write(f"Evaluated {evaluated} dimension(s) up to {window_end}.")
