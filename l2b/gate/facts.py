"""What a request says. This is a pure function of the route and the request, so a log's row will do."""

from l2b.bookings import references
from l2b.expressions import is_true
from l2b.formats.messages import Request
from l2b.formats.requests import RequestBody
from l2b.gate import carriers, readings
from l2b.gate.endpoints import Endpoint
from l2b.gate.values import Facts


def read(endpoint: Endpoint, request: Request, body: RequestBody, is_sandbox: bool) -> Facts:
    ways, when = readings.of(endpoint, request, body), endpoint.search_when
    return Facts(
        body,
        endpoint.is_search and (when is None or any(map(is_true, map(when.search, ways)))),
        carriers.clues_in(endpoint, ways, is_sandbox) if endpoint.token or endpoint.carrier else (),
        len(ways) > 1,
        references.found_by(endpoint.booking, ways) if endpoint.booking else "",
    )
