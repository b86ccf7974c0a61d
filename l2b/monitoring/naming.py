"""What logs and metrics call a request. Never its path: a caller chooses that, and it may be secret."""

import re
from functools import cache

from django.urls import ResolverMatch

from l2b.gateway.routing import routes

UNLISTED = "unlisted"


def route_of(method: str, path: str, view: ResolverMatch | None) -> str:
    if view is not None:
        return UNLISTED if view.app_name == "l2b_gateway" else _in_braces(view.route)
    # Only a table that is loaded already: naming a request must not wait for the database.
    table = vars(routes).get("current")
    if (match := table and table.find(method, path)) is None:
        return "/static/" if path.startswith("/static/") else UNLISTED
    placeholders = {value: f"{{{name}}}" for name, value in match.parameters.items()}
    return "/".join(placeholders.get(segment, segment) for segment in path.split("/"))


@cache
def _in_braces(route: str) -> str:
    """Django's `orders/<str:id>`, as a gateway route would spell it."""
    return "/" + re.sub(r"(?<!\?P)<(?:\w+:)?(\w+)>", r"{\1}", route)
