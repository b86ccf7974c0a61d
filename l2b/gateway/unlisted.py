"""Whatever a partner calls that neither a route nor a view answers."""

from urllib.parse import quote, unquote

from django.http import HttpRequest, HttpResponse

from l2b.counting import unrecognised
from l2b.gate.endpoints import Endpoint
from l2b.gateway.routing import Match, routes
from l2b.monitoring.traces import UNLISTED
from ratelimits.errors import Error, Refusal

MATCH = Match(UNLISTED, Endpoint().uncharged, live=None, sandbox=None, parameters={})


def refusal(method: str, raw_path: str) -> Refusal:
    unrecognised.unlisted_paths.note(
        f"{method} {raw_path if '%2f' in raw_path.lower() else unquote(raw_path)}"
    )
    if methods := list(routes.current.methods_of(raw_path)):
        return Refusal(Error.METHOD_NOT_ALLOWED, f"Use {' or '.join(methods)} on this path.", allow=methods)
    return Refusal(Error.NOT_FOUND, "There is no such endpoint. Check the path's spelling.")


def view(request: HttpRequest) -> HttpResponse:
    return refusal(request.method or "", quote(request.path_info)).response(request)


view.l2b_endpoint = MATCH.endpoint  # type: ignore[attr-defined]
view.csrf_exempt = True  # type: ignore[attr-defined]
