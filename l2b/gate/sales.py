"""What a request and its response say of an order, and of what became of the money."""

import json
from typing import Any

from l2b.bookings import references
from l2b.formats.messages import Reply, Request
from l2b.formats.responses import ResponseBody
from l2b.gate import carriers
from l2b.gate.endpoints import Endpoint
from l2b.gate.readings import MOST_VALUES
from l2b.gate.values import Facts, Sale
from l2b.reuse import fingerprints
from ratelimits.errors import NotSent


def read(
    endpoint: Endpoint, request: Request, facts: Facts, reply: Reply, body: ResponseBody, verdict: bool | None
) -> Sale:
    as_sent = endpoint.reader.read(request, facts.body)
    facts.body.trees = None
    answered = [way | {"response": body.document} for way in as_sent]
    # An XPath that finds nothing in the response is tried on the request.
    ways, sale = answered + as_sent, Sale(is_inconclusive=_is_inconclusive(endpoint, reply, body, verdict))
    reported = body.find(endpoint.response_carrier) if endpoint.response_carrier else None
    sale.carrier = carriers.well_formed(reported)
    if endpoint.travellers:
        sale.travellers = _digests(next(filter(None, map(endpoint.travellers.items, ways)), []))
    if endpoint.order:
        sale.ordered = references.first(endpoint.order, ways)
        sale.is_add_on = endpoint.add_on is not None and any(map(endpoint.add_on.holds, answered))
    # Of the ways to read the request, the one that earns the partner least holds.
    if endpoint.booking:
        paid = references.first(endpoint.booking, answered)
        # Of several in the request, the upstream may have taken any.
        if not paid and len(asked_for := references.every(endpoint.booking, as_sent)) == 1:
            paid = asked_for[0]
        sale.paid = paid and references.as_spelled_in(body.document, paid)
        sale.is_booking = endpoint.booking_when is None or all(map(endpoint.booking_when.holds, answered))
        sale.was_booked_before = body.says(endpoint.already_booked)
    if endpoint.cancellation and (
        endpoint.cancellation_when is None or any(map(endpoint.cancellation_when.holds, answered))
    ):
        found = references.every(endpoint.cancellation, answered) or references.every(
            endpoint.cancellation, as_sent
        )
        sale.cancelled = found[:MOST_VALUES]
    return sale


def _digests(travellers: list[Any]) -> list[str]:
    """No name is kept. Namesakes count as one, since their separate refunds could not be told apart."""
    names = {json.dumps(each, sort_keys=True).upper() for each in travellers[:MOST_VALUES]}
    return sorted(fingerprints.digest(name.encode())[:8].hex() for name in names)


def _is_inconclusive(endpoint: Endpoint, reply: Reply, body: ResponseBody, verdict: bool | None) -> bool:
    if isinstance(reply.refusal, NotSent):
        return False
    if (
        reply.status >= 500
        or 300 <= reply.status < 400
        or verdict is None
        or body.says(endpoint.unknown_outcome)
    ):
        return True
    return reply.status < 300 and endpoint.reads_response and body.essentials is None and not body.is_empty
