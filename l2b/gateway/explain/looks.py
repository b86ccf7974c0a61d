"""The looks that a search or a poll would count, in words."""

from collections.abc import Iterator

from l2b.formats.messages import Reply
from l2b.gate.endpoints import Endpoint
from l2b.gate.looks import GATEWAY_TIMEOUT, is_deferred, reached_by
from l2b.gate.values import Findings, Sought
from l2b.gateway.explain.dry_runs import DryRun
from l2b.gateway.explain.quoting import Quoter

MOST_CARRIERS = 50


def of(run: DryRun, sought: Sought, quote: Quoter) -> Iterator[str]:
    reply, found = run.reply, run.findings
    if sought.is_poll:
        yield "It is a poll, so it is never blocked."
    else:
        yield from _request(run.endpoint, sought, quote)
    search_id = sought.search_id or (found.search_id if found else "")
    if search_id:
        yield f"Its search id is {quote(search_id)}, which joins a search to its polls."
    if not (reply and found):
        yield _without_a_response(sought)
    elif not found.succeeded:
        yield _failure(reply, sought, quote)
    elif sought.is_poll and not search_id:
        yield "It counts no look, since no `search_id` joins it to its search."
    else:
        yield from _success(reply, found, sought, quote)
        if is_deferred(sought, found, reply.carriers is not None):
            yield "Its offers are left to its polls, so it counts on those that its market last returned."


def _request(endpoint: Endpoint, sought: Sought, quote: Quoter) -> Iterator[str]:
    if sought.market:
        yield f"Its market is {quote(sought.market)}."
    names = f"It names {_each(sought.named, quote)}" if sought.named else "It names no carrier"
    if sought.is_restricted:
        yield f"{names}, and is judged on no other carrier."
        return
    if sought.named:
        names += ", but an upstream might ignore that filter"
    if not endpoint.carrier and not endpoint.response_carrier:
        yield "The route finds no carrier. Unless its upstream sends X-L2B-Carriers, nothing blocks it."
    elif sought.market:
        yield f"{names}, so it is judged on those that its market last returned, or else on all."
    else:
        yield f"{names}. It has no market, so it is judged as reaching every carrier."


def _without_a_response(sought: Sought) -> str:
    if sought.is_poll:
        return "It counts one look on each carrier in the response that its search has not counted yet."
    return "It counts one look on each carrier that it names or that the response has, if it succeeds."


def _failure(reply: Reply, sought: Sought, quote: Quoter) -> str:
    if reply.status == GATEWAY_TIMEOUT and sought.named:
        return f"It timed out, so only contracts count it: one look on {_each(sought.named, quote)}."
    return "It counts no look, since it failed."


def _success(reply: Reply, found: Findings, sought: Sought, quote: Quoter) -> Iterator[str]:
    is_stated = reply.carriers is not None
    if found.offered is None:
        yield "The response cannot be read, so a search counts on the carriers that it was judged on."
    elif is_stated:
        stated = _each(found.offered, quote) or "no carrier"
        yield f"The response's X-L2B-Carriers has {stated}, which outranks the request and the body."
    elif found.offered:
        yield f"The response has {_each(found.offered, quote)}."
    # What its market last returned is known only to a live call.
    reached = reached_by(sought, None, found, is_stated)
    if reached:
        unless = ", but for those that its search has counted already" if sought.is_poll else ""
        each = "each of " if len(reached) > 1 else ""
        yield f"It counts one look on {each}{_each(reached, quote)}{unless}."
    elif found.offered is not None:
        yield "It counts no look, since it reached no carrier that is in the table."


def _each(carriers: frozenset[str], quote: Quoter) -> str:
    return quote.each(sorted(carriers), most=MOST_CARRIERS)
