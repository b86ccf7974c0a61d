"""Counters of this node's requests. A request only joins a queue, and a background job does the counting.

Each worker keeps its counters in a file under PROMETHEUS_MULTIPROC_DIR, which outlives it.
"""

import collections
import logging
import os
from collections.abc import Mapping
from functools import cache
from time import perf_counter

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from l2b.monitoring.conf import conf
from l2b.monitoring.traces import Trace
from ratelimits.core.buffers import Buffer
from ratelimits.core.redis import request_redis

access_log = logging.getLogger("l2b.access")

# Route, status and state; the seconds taken; and whether it was a partner's call while Redis was down.
Finished = tuple[tuple[str, int, str], float, bool]

_this_worker = CollectorRegistry()
REQUESTS = Counter(
    "l2b_requests",
    "Requests answered. `state` is the x-l2b-state header.",
    ["route", "status", "state"],
    registry=_this_worker,
)
DURATION = Histogram(
    "l2b_request_duration_seconds",
    "Time to answer, including the upstream's.",
    ["route"],
    buckets=(0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120),
    registry=_this_worker,
)
WITHOUT_REDIS = Counter(
    "l2b_requests_without_redis", "Partners' calls answered while Redis was down.", registry=_this_worker
)


def note(trace: Trace, status: int, headers: Mapping[str, str]) -> None:
    seconds = perf_counter() - trace.started
    if conf.metrics_token:
        labels = trace.route_name(), status, headers.get("x-l2b-state", "")
        finished.add((labels, seconds, request_redis.is_down and "RateLimit" in headers))
    if conf.access_log:
        access_log.info("Answered.", extra={"status_code": status, "milliseconds": round(seconds * 1000, 1)})


def _count(requests: list[Finished]) -> None:
    for (route, status, state), number in collections.Counter(labels for labels, _, _ in requests).items():
        REQUESTS.labels(_label(route), status, state).inc(number)
    for (route, _, _), seconds, _ in requests:
        _duration_of(route).observe(seconds)
    WITHOUT_REDIS.inc(sum(was_without_redis for _, _, was_without_redis in requests))


def collector() -> Collector:
    """The counters of every worker that this node has had."""
    finished.flush()
    return MultiProcessCollector(None) if "PROMETHEUS_MULTIPROC_DIR" in os.environ else _this_worker  # type: ignore[no-untyped-call]


def _label(route: str) -> str:
    """Hundreds of pages are not worth a histogram each."""
    return next((pages for pages in ("/admin/", "/portal/") if route.startswith(pages)), route)


@cache
def _duration_of(route: str) -> Histogram:
    return DURATION.labels(_label(route))


finished = Buffer(_count, most=100_000)
