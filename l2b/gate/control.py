"""What a call gets when its dimension is in CONTROL."""

import logging
import math

from django.http import HttpResponse
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.settings import api_settings

from l2b.counting import slots
from l2b.gate import charging
from l2b.reuse import degraded
from l2b.gate.state import CallState
from l2b.policy import OnMiss
from l2b.counting.buffer import Outcome
from ratelimits.errors import Error, Refusal

logger = logging.getLogger("l2b.gate")

REJECTED_MESSAGE = "Request rejected by L2B control because no degraded result is available."


def answer(call: CallState) -> HttpResponse | None:
    """A degraded result or a rejection, or None if the call goes live all the same."""
    endpoint, terms = call.endpoint, call.terms
    if terms is None or not call.is_controlled:
        return None
    commands = [degraded.RESULTS.get(call.caller.redis_keys, call.fingerprint)]
    # Unless a miss goes live, this call will not, so its search goes back in the same round trip.
    misses_go_live = terms.on_miss == OnMiss.LIVE
    replies = call.send(commands if misses_go_live else commands + charging.give_back(call))
    if not replies:
        return None
    response = degraded.as_response(replies[0], endpoint, call.request, call.now)
    if response is None:
        response = _hosts_own_result(call)
    if response is not None:
        call.outcome = Outcome.DEGRADED
        call.send(charging.give_back(call) if misses_go_live else [])
        return response
    if misses_go_live:
        return None
    call.outcome = Outcome.REJECTED
    return Refusal(
        Error.L2B_REJECTED,
        REJECTED_MESSAGE,
        retry_after=math.ceil(slots.seconds_to_next_evaluation(call.now)),
        http_status=endpoint.rejected_http_status,
    ).response(call.request)


def _hosts_own_result(call: CallState) -> HttpResponse | None:
    fallback, match = call.endpoint.fallback, call.request.resolver_match
    if fallback is None or match is None:
        return None
    parsers = [parser() for parser in api_settings.DEFAULT_PARSER_CLASSES]
    try:
        response: HttpResponse | None = fallback(Request(call.request, parsers), **match.kwargs)
        if isinstance(response, Response):
            response.accepted_renderer, response.accepted_media_type = JSONRenderer(), "application/json"
            response.renderer_context = {}  # type: ignore[attr-defined]
            response.render()
        if response is not None:
            response.setdefault("Age", "0")
    except Exception:
        logger.exception("The fallback %r failed, so it counts as having no result.", fallback)
        return None
    return response
