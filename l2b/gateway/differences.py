"""Stored routes that read calls otherwise than their preset does.

A migration updates only those that ops have left as released, so an edited one can miss an improvement.
"""

from typing import NamedTuple

from l2b import presets
from l2b.gateway.models import Route

# What decides how a call is counted, unlike the settings that are each site's own to choose.
EXPRESSIONS = (
    *("search", "success", "token", "carrier", "response_carrier", "learn"),
    *("booking", "already_booked", "unknown_outcome", "cancellation"),
)


class Difference(NamedTuple):
    route: Route
    preset: str
    setting: str
    stored: str
    recommended: str


def from_presets() -> list[Difference]:
    stored = {(route.method, route.path): route for route in Route.objects.all()}
    differences = []
    for preset in presets.NAMES:
        for wanted in presets.routes(preset):
            if (route := stored.get((wanted["method"], wanted["path"]))) is None:
                continue
            settings = vars(route) | {"search": route.search_when or route.search}
            for name in EXPRESSIONS:
                own, recommended = _as_text(settings[name]), _as_text(wanted.get(name, ""))
                if recommended and own != recommended:
                    differences.append(Difference(route, preset, name, own, recommended))
    return differences


def _as_text(setting: str | bool) -> str:
    if isinstance(setting, bool):
        return "true" if setting else ""
    return " ".join(setting.split())
