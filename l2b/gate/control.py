"""What a call gets when its dimension is in CONTROL."""

import math

from l2b.counting import slots
from l2b.counting.buffer import Outcome
from l2b.formats.messages import Reply
from l2b.gate import keeping
from l2b.gate.needs import Fallback, Redis, Steps
from l2b.gate.values import Admitted, Call, Ending, Findings
from l2b.policy import OnMiss
from l2b.reuse import results
from ratelimits.errors import Error, Refusal

REJECTED_MESSAGE = "Request rejected by L2B control because no degraded result is available."


def control(call: Call, admitted: Admitted) -> Steps[Ending | None]:
    """A degraded result or a rejection, or None if the call goes live all the same."""
    endpoint, subject = call.endpoint, admitted.subject
    if endpoint.commits or not subject.is_controlled:
        return None
    names = admitted.names or (yield from keeping.names_of(call, admitted.facts.body, for_reuse=False))
    replies = yield Redis({"heads": results.kept.heads(names)})
    if not replies:
        return None
    reply = learned = None
    for found in keeping.fitting(call, names, replies["heads"])[:1] if endpoint.keeps_results else ():
        if found.result.age(call.started) <= endpoint.degraded_seconds:
            reply = yield from keeping.reply_from(call, found, call.started)
    if reply and admitted.names:
        learned = Findings(True, tokens=(yield from keeping.tokens_in(call, admitted, reply)))
    if reply is None and endpoint.fallback:
        reply = yield Fallback()
    if reply:
        return Ending(reply, Outcome.DEGRADED, learned)
    if subject.terms and subject.terms.on_miss == OnMiss.LIVE and not subject.is_shed:
        return None
    wait = math.ceil(slots.seconds_to_next_evaluation(call.started))
    refusal = Refusal(
        Error.L2B_REJECTED, REJECTED_MESSAGE, retry_after=wait, http_status=endpoint.rejected_http_status
    )
    return Ending(Reply.refusing(refusal), Outcome.REJECTED)
