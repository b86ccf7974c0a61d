"""What a request says. This is a pure function of the route and the request, so a log's row will do."""

from l2b.bookings import references
from l2b.formats.messages import Request
from l2b.formats.requests import RequestBody
from l2b.gate import carriers, readings, searches
from l2b.gate.endpoints import Endpoint
from l2b.gate.values import Facts


def read(endpoint: Endpoint, request: Request, body: RequestBody, is_sandbox: bool) -> Facts:
    ways, when, codes = endpoint.reader.read(request, body), endpoint.search_when, carriers.Codes(is_sandbox)
    body.trees = None  # they are many times the body's size, and the call may now wait for minutes
    if endpoint.cancellation:
        for way in ways:
            readings.values_of(endpoint.cancellation, way)  # while there is still time to refuse too many
    is_search = endpoint.is_search and (when is None or any(map(when.holds, ways)))
    if endpoint.counts_looks:
        sought = searches.sought_by(endpoint, ways, codes, is_poll=endpoint.is_search and not is_search)
        return Facts(body, is_search, unknown_carriers=codes.unknown, sought=sought)
    return Facts(
        body,
        is_search,
        carriers.clues_in(endpoint, ways, codes) if endpoint.token or endpoint.carrier else (),
        len(ways) > 1,
        references.first(endpoint.booking, ways) if endpoint.booking else "",
        codes.unknown,
    )
