"""What a response says: whether the call succeeded, its carrier, its tokens, and what became of the money."""

from typing import Any

from l2b.bookings import references
from l2b.expressions import Expression
from l2b.formats.documents import as_text
from l2b.formats.messages import Reply
from l2b.formats.responses import ResponseBody
from l2b.gate import carriers, readings
from l2b.gate.endpoints import Endpoint
from l2b.gate.values import Admitted, Call, Findings
from ratelimits.errors import NotSent


def needs_body(call: Call, admitted: Admitted) -> bool:
    endpoint, subject = call.endpoint, admitted.subject
    return bool(
        endpoint.success
        or endpoint.commits
        or (endpoint.response_carrier and subject.is_in_doubt)
        or (endpoint.learn and _wants_tokens(call, admitted))
        or (endpoint.keeps_results and (subject.is_watched or call.caller.is_sandbox))
    )


def read(call: Call, admitted: Admitted, reply: Reply) -> Findings:
    endpoint, is_2xx, body = call.endpoint, 200 <= reply.status < 300, ResponseBody(reply)
    verdict = body.verdict(endpoint.success) if is_2xx and endpoint.success else is_2xx
    # A partner can ask for a reply that L2B cannot read, or for a 304, so both count.
    succeeded = verdict is not False or reply.status == 304
    carrier, tokens = _carrier(call, admitted, body), None
    if succeeded and endpoint.learn and _wants_tokens(call, admitted):
        tokens = _tokens(call, admitted, body.find(endpoint.learn), carrier or admitted.subject.carrier)
    if not endpoint.commits:
        return Findings(succeeded, bool(verdict), carrier, tokens)
    reference = admitted.facts.reference
    if endpoint.booking and "response" in endpoint.booking.names:
        reference = _reference(endpoint.booking, call, admitted, body)
    return Findings(
        succeeded,
        carrier=carrier,
        tokens=tokens,
        reference=reference and references.as_spelled_in(body.document, reference),
        cancelled=_reference(endpoint.cancellation, call, admitted, body) if endpoint.cancellation else "",
        is_inconclusive=_is_inconclusive(endpoint, reply, body, verdict),
        was_booked_before=body.says(endpoint.already_booked),
    )


def of_status(reply: Reply) -> Findings:
    """For a reply whose body says nothing that the gate needs."""
    return Findings(200 <= reply.status < 300 or reply.status == 304)


def of_replay(call: Call, admitted: Admitted, reply: Reply) -> Findings:
    return Findings(succeeded=False, carrier=_carrier(call, admitted, ResponseBody(reply)))


def _carrier(call: Call, admitted: Admitted, body: ResponseBody) -> str:
    expression = call.endpoint.response_carrier
    if expression is None or not admitted.subject.is_in_doubt:
        return ""
    return carriers.known(body.find(expression), call.caller.is_sandbox)


def _wants_tokens(call: Call, admitted: Admitted) -> bool:
    return _keeps_every_token(call) or bool(admitted.watched_carriers)


def _keeps_every_token(call: Call) -> bool:
    """A search returns hundreds, and only those of a watched carrier can change an answer."""
    return call.caller.is_sandbox or not call.endpoint.is_search


def _tokens(call: Call, admitted: Admitted, found: Any, default_carrier: str) -> dict[str, str]:
    watched = None if _keeps_every_token(call) else (admitted.watched_carriers or b"").decode().split()
    tokens = {}
    for item in found if isinstance(found, list) else [found]:
        if isinstance(item, dict) and (token := as_text(item.get("token"))):
            code = item.get("carrier")
            carrier = carriers.known(code, call.caller.is_sandbox) if code else default_carrier
            if carrier and (watched is None or carrier in watched):
                tokens[token] = carrier
    return tokens


def _reference(expression: Expression, call: Call, admitted: Admitted, body: ResponseBody) -> str:
    ways = readings.of(call.endpoint, call.request, admitted.facts.body)
    return references.found_by(expression, [way | {"response": body.document} for way in ways])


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
    return reply.status < 300 and endpoint.reads_response and not (body.is_json or body.is_empty)
