"""Stored routes that read calls otherwise than their preset does.

A migration updates only those that ops have left as released, so an edited one can miss an improvement.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from l2b import presets
from l2b.gateway.models import Route
from l2b.models.route_settings import EXPRESSIONS

# What decides how a call is counted, unlike the settings that are each site's own to choose.
FOR_REUSE = ["price", "departure"]
COUNTING = [name for name in EXPRESSIONS if name not in ("credential", *FOR_REUSE)]
UPSTREAM_SECRETS = ("upstream__live_headers", "upstream__sandbox_headers", "upstream__client_certificate")


class Difference(NamedTuple):
    route: Route
    preset: str
    setting: str
    stored: str
    recommended: str


def from_presets() -> list[Difference]:
    stored = defaultdict(list)
    for route in Route.objects.select_related("upstream").defer(*UPSTREAM_SECRETS):
        stored[route.method, route.path.removeprefix(route.prefix), _tidy(route.when)].append(route)
    differences = []
    for preset in presets.NAMES:
        for wanted in presets.routes(preset):
            # A file gives the expression as `search`, but the admin's form has a field for it.
            wanted["search_when"] = wanted["search"] if isinstance(wanted.get("search"), str) else ""
            alike = stored[wanted["method"], wanted["path"], _tidy(wanted.get("when", ""))]
            for route in alike:
                for name in _compared(route, wanted):
                    own, recommended = _tidy(getattr(route, name)), _tidy(wanted.get(name, ""))
                    if recommended and own != recommended:
                        differences.append(Difference(route, preset, name, own, recommended))
    return differences


def _compared(route: Route, wanted: dict[str, Any]) -> list[str]:
    if route.reuse != Route.Reuse.OFF:
        return COUNTING + FOR_REUSE
    # A hotel search's market predicts no carrier, so only reuse needs it.
    return [name for name in COUNTING if name != "market" or "response_carrier" in wanted]


def _tidy(expression: str) -> str:
    return " ".join(expression.split())
