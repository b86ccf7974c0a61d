"""Choosing among the operations that share a URL."""

from dataclasses import replace

from l2b.formats.messages import Request
from l2b.formats.requests import RequestBody
from l2b.gate.endpoints import Endpoint, SharedEndpoint
from l2b.gate.needs import Enter, ReadBody, Steps, computed
from l2b.gate.values import Call
from ratelimits.errors import Error, Refusal


def choose(call: Call, shared: SharedEndpoint) -> Steps[Call]:
    """Only the body says which meters apply, so it is read before any is charged."""
    request, body = call.request, call.body
    try:
        yield Enter(call.caller, shared)
        call.caller.check_access(scope="")
        body = body or RequestBody((yield ReadBody()), request.meta)
        endpoint = yield from computed(body.is_heavy, fitting, shared, request, body)
    except Refusal as refusal:
        return replace(call, refusal=refusal)
    return replace(call, endpoint=endpoint, meter=endpoint.meter_of(call.caller, request), body=body)


def fitting(shared: SharedEndpoint, request: Request, body: RequestBody) -> Endpoint:
    fallback = next((each for each in shared.operations if each.when is None), None)
    found: set[Endpoint | None] = set()
    for reading in shared.reader.read(request, body):
        found.update(
            [each for each in shared.operations if each.when and each.when.holds(reading)] or [fallback]
        )
    if len(found) > 1:
        message = "The request fits more than one operation at this path. Send one, spelled as documented."
        raise Refusal(Error.INVALID_REQUEST, message)
    if (endpoint := found.pop()) is None:
        raise Refusal(
            Error.NOT_FOUND, "The request fits no operation at this path. Check its name and spelling."
        )
    return endpoint
