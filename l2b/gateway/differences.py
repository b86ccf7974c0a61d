"""Stored routes that read calls otherwise than their preset does.

A migration updates only those that ops have left as released, so an edited one can miss an improvement.
"""

from typing import NamedTuple

from l2b import presets
from l2b.expressions import validate_expression
from l2b.gateway.models import Route

# What decides how a call is counted, unlike the settings that are each site's own to choose.
EXPRESSIONS = [field.name for field in Route._meta.fields if validate_expression in field.validators]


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
            # A file gives the expression as `search`, but the admin's form has a field for it.
            wanted["search_when"] = wanted["search"] if isinstance(wanted.get("search"), str) else ""
            for name in EXPRESSIONS:
                own, recommended = (" ".join(each.get(name, "").split()) for each in (vars(route), wanted))
                if recommended and own != recommended:
                    differences.append(Difference(route, preset, name, own, recommended))
    return differences
