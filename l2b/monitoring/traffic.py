"""Counters of this node's requests. A request only joins a queue, and a chore does the counting.

Each worker keeps its counters in a file under PROMETHEUS_MULTIPROC_DIR, which outlives it.
"""

import atexit
import collections
import os
import threading
from functools import cache

from django.http.response import ResponseHeaders
from django.urls import ResolverMatch
from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from l2b.monitoring.naming import route_of
from ratelimits.core import background

# Method, path, view, status, the response's headers, seconds taken, and whether Redis was down.
Finished = tuple[str, str, ResolverMatch | None, int, ResponseHeaders, float, bool]

finished: collections.deque[Finished] = collections.deque(maxlen=100_000)
_counting = threading.Lock()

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


def count() -> None:
    with _counting:
        totals: collections.Counter[tuple[str, int, str]] = collections.Counter()
        without_redis = 0
        for _ in range(len(finished)):
            method, path, view, status, headers, seconds, redis_was_down = finished.popleft()
            route = _label(route_of(method, path, view))
            totals[route, status, headers.get("x-l2b-state", "")] += 1
            without_redis += redis_was_down and "RateLimit" in headers
            _duration_of(route).observe(seconds)
        for labels, requests in totals.items():
            REQUESTS.labels(*labels).inc(requests)
        WITHOUT_REDIS.inc(without_redis)


def collector() -> Collector:
    """The counters of every worker that this node has had."""
    count()
    return MultiProcessCollector(None) if "PROMETHEUS_MULTIPROC_DIR" in os.environ else _this_worker  # type: ignore[no-untyped-call]


@cache
def _label(route: str) -> str:
    """Hundreds of pages are not worth a histogram each."""
    return next((pages for pages in ("/admin/", "/portal/") if route.startswith(pages)), route)


_duration_of = cache(DURATION.labels)

background.every(0.25, count)
atexit.register(count)
background.after_fork(finished.clear)
