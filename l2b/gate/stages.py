"""The order of checks on a call, for a marked view and a gateway route alike."""

import logging
import time
from functools import partial

from l2b.counting.buffer import Outcome
from l2b.formats.messages import Reply, Request
from l2b.formats.responses import is_heavy
from l2b.gate import findings, reuse
from l2b.gate.admit import admit
from l2b.gate.claims import claim
from l2b.gate.control import control
from l2b.gate.endpoints import Endpoint, SharedEndpoint
from l2b.gate.identify import identify
from l2b.gate.logins import honour_login
from l2b.gate.needs import Handler, Heavy, Steps
from l2b.gate.operations import choose
from l2b.gate.payments import note_payment
from l2b.gate.settle import GateHeaders, settle
from l2b.gate.values import Admitted, Call, Ending, Findings, Hold, Sale
from ratelimits.auth.callers import Caller
from ratelimits.errors import Refusal, unexpected_failure

logger = logging.getLogger("l2b.gate")

Answer = tuple[Reply, GateHeaders]


def answer(request: Request, endpoint: Endpoint, caller: Caller | None = None) -> Steps[Answer]:
    """The reply, and the headers to add to it. A project's own authentication may give the `caller`."""
    try:
        call = yield from identify(request, endpoint, caller, time.time())
    except Refusal as refusal:
        return Reply.refusing(refusal), ()
    held: list[Hold] = []
    try:
        if type(endpoint) is SharedEndpoint:
            call = yield from choose(call, endpoint)
        admitted = yield from admit(call, held)
        ending = admitted.refusal and Ending(Reply.refusing(admitted.refusal))
        if not ending and admitted.idempotency_key:
            ending = yield from claim(call, admitted, held)
        repeat = None if ending else reuse.repeat_of(call, admitted)
        if repeat:
            ending = yield from reuse.recall(admitted, repeat)
        if not ending and admitted.subject.is_watched:
            ending = yield from control(call, admitted)
        if not ending and repeat:
            ending = yield from reuse.merge(admitted, repeat, held)
        if not ending:
            ending = yield from go_live(call, admitted, held)
            if call.endpoint.login:
                ending = yield from honour_login(call, ending)
    except Exception:
        yield from release(held, Ending(Reply.refusing(unexpected_failure())))
        raise
    except GeneratorExit:
        reuse.abandon(held)  # the server has dropped the call
        raise
    if held:
        yield from release(held, ending)
    return ending.reply, (yield from settle(call, admitted, ending))


def go_live(call: Call, admitted: Admitted, held: list[Hold]) -> Steps[Ending]:
    if call.endpoint.commits:
        yield from note_payment(call, admitted, held)
    asked = findings.Asked.of(call, admitted)
    is_read, is_kept = findings.needs_body(asked), bool(admitted.idempotency_key)
    skipped = admitted.reach.skipped if admitted.reach else ()
    reply: Reply = yield Handler(is_read, is_kept, skipped, is_awaited=bool(admitted.results))
    # The handler has acted, so no fault of ours may change the partner's answer from here on.
    try:
        if not is_read:
            found = findings.of_status(asked, reply)
        elif is_heavy(reply) or (call.endpoint.commits and admitted.facts.body.is_heavy):
            found = yield Heavy(partial(findings.read, asked, reply))
        else:
            found = findings.read(asked, reply)
    except Exception:
        logger.exception("The gate failed to read a response, which the partner got all the same.")
        found = Findings(succeeded=200 <= reply.status < 300, sale=Sale(is_inconclusive=True))
    return Ending(reply, Outcome.LIVE if found.succeeded else Outcome.FAILED, found)


def release(held: list[Hold], ending: Ending) -> Steps[None]:
    """Every call that took anything ends here, however it ends."""
    for hold in reversed(held):
        try:
            yield from hold.release(ending)
        except Exception:
            logger.exception("The gate failed to end a %s, and went on.", type(hold).__name__)
