"""Whatever a partner calls that neither a route nor a view answers."""

import time
from datetime import datetime
from urllib.parse import quote, unquote

from django.http import HttpRequest, HttpResponse

from l2b.counting import unrecognised
from l2b.gate.endpoints import Endpoint
from l2b.gateway.routing import Match, Target, routes
from l2b.monitoring.traces import UNLISTED
from ratelimits.auth import keyring
from ratelimits.errors import Error, Refusal

MATCH = Match("", UNLISTED, Endpoint().uncharged, Target(), prefix="", parameters={})


def match(raw_path: str) -> Match | None:
    """None if Django may have a view for it."""
    near = routes.current.nearest(raw_path)
    if near and (near.target.errors or near.endpoint.credentials):
        # The partner is told in the way of the API that it meant.
        endpoint = Endpoint(format=near.endpoint.format).uncharged
        endpoint.credentials = near.endpoint.credentials
        return MATCH._replace(endpoint=endpoint, target=Target(errors=near.target.errors))
    # Django would decode a slash, and so take the path for another.
    return MATCH if "%2f" in raw_path.lower() else None


def refusal(method: str, raw_path: str) -> Refusal:
    path = raw_path if "%2f" in raw_path.lower() else unquote(raw_path)
    # Some APIs take the key in the path.
    segments = ("{key}" if keyring.bearer([each], time.time()) else each for each in path.split("/")[:50])
    unrecognised.unlisted_paths.note(f"{method} {'/'.join(segments)}")
    return refusal_at(raw_path)


def refusal_at(raw_path: str) -> Refusal:
    if methods := list(routes.current.methods_of(raw_path)):
        return Refusal(Error.METHOD_NOT_ALLOWED, f"Use {' or '.join(methods)} on this path.", allow=methods)
    return Refusal(Error.NOT_FOUND, "There is no such endpoint. Check the path's spelling.")


def still_unlisted() -> dict[str, datetime]:
    table, calls = routes.refreshed(), unrecognised.unlisted_paths.latest()
    asked = {call: call.partition(" ")[::2] for call in calls}
    return {
        call: calls[call]
        for call, (method, path) in asked.items()
        if not table.find(method, quote(path, "/%"))
    }


def view(request: HttpRequest) -> HttpResponse:
    return refusal(request.method or "", quote(request.path_info)).response(request)


view.l2b_endpoint = MATCH.endpoint  # type: ignore[attr-defined]
view.csrf_exempt = True  # type: ignore[attr-defined]
