"""Each route's reuse since midnight UTC, as of the latest evaluation."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from l2b.evaluation import looks
from l2b.models.reuse import Kind, ReuseDay, ReusedRoute

FIGURES = {
    "answers": "Searches answered today.",
    "reused": "Those that were reused or, under observe, would have been.",
    "stale": "Those whose price had changed: estimated or, under observe, seen.",
}


def gauges(now: float) -> Iterator[Metric]:
    routes = {route.name: route for route in ReusedRoute.objects.defer("learned")}
    # A route with no search yet today reads 0, so that its series goes on past midnight.
    days = {
        (name, route.is_observed): ReuseDay(answers=0, reused=0, stale=0) for name, route in routes.items()
    }
    today = ReuseDay.objects.filter(kind=Kind.ROUTE, day=looks.today_at(now), route__in=routes)
    days |= {(day.route, day.is_observed): day for day in today}
    for name, description in FIGURES.items():
        gauge = GaugeMetricFamily(f"l2b_reuse_{name}", description, labels=["route", "mode"])
        for (route, is_observed), day in days.items():
            if name != "stale" or routes[route].has_price:
                gauge.add_metric([route, "observe" if is_observed else "on"], getattr(day, name))
        yield gauge
