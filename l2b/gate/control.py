"""What a call gets when its dimension is in CONTROL."""

import math

from l2b.counting import slots
from l2b.counting.buffer import Outcome
from l2b.formats.messages import Reply
from l2b.gate.needs import Fallback, Redis, Steps, computed
from l2b.gate.values import Admitted, Call, Ending
from l2b.policy import OnMiss
from l2b.reuse import degraded, fingerprints
from ratelimits.errors import Error, Refusal

REJECTED_MESSAGE = "Request rejected by L2B control because no degraded result is available."


def control(call: Call, admitted: Admitted) -> Steps[Ending | None]:
    """A degraded result or a rejection, or None if the call goes live all the same."""
    endpoint, request, subject, body = call.endpoint, call.request, admitted.subject, admitted.facts.body
    if endpoint.commits or not subject.is_controlled:
        return None
    fingerprint = yield from computed(body.is_heavy, fingerprints.of, request, body, endpoint.sameness)
    replies = yield Redis({"result": degraded.RESULTS.get(call.caller.redis_keys, fingerprint)})
    if not replies:
        return None
    reply = None
    if stored := degraded.fresh(replies["result"], endpoint.degraded_seconds, call.started):
        reply = yield from computed(
            stored.is_heavy, stored.reply_to, request, degraded.age(stored, call.started)
        )
    elif endpoint.fallback:
        reply = yield Fallback()
    if reply:
        return Ending(reply, Outcome.DEGRADED, fingerprint=fingerprint)
    if subject.terms and subject.terms.on_miss == OnMiss.LIVE and not subject.is_shed:
        return None
    wait = math.ceil(slots.seconds_to_next_evaluation(call.started))
    refusal = Refusal(
        Error.L2B_REJECTED, REJECTED_MESSAGE, retry_after=wait, http_status=endpoint.rejected_http_status
    )
    return Ending(Reply.refusing(refusal), Outcome.REJECTED, fingerprint=fingerprint)
