"""Whether a search's result would be reused, and why not, in words."""

import time
from collections.abc import Iterator

from l2b.formats.messages import Reply
from l2b.formats.responses import body_of
from l2b.gate import keeping
from l2b.gate.endpoints import Endpoint
from l2b.gate.values import Admitted, Ending, Findings, Sought
from l2b.gateway.explain.dry_runs import NO_ONE, DryRun
from l2b.gateway.explain.quoting import Quoter
from l2b.policy.lifetimes import UNKNOWN_BAND
from l2b.reuse import directives, paces

OBSTACLES = {
    "failed": "it is a failure",
    "unfinished": "it has a search id or the status 202, so its search may be unfinished",
    "unreadable": "it cannot be read as a success",
    "Set-Cookie": "it sets a cookie",
    "no-store": "its Cache-Control has no-store",
    "Vary": "its Vary makes it differ with every call",
}


def of(run: DryRun, sought: Sought, quote: Quoter) -> Iterator[str]:
    endpoint = run.endpoint
    if sought.is_poll:
        return
    if endpoint.is_single_use:
        yield "Its result is single use, so it is never reused, merged or degraded to."
    elif not (endpoint.reuses or endpoint.observes):
        yield "Its result is not reused, since `reuse` is off."
    else:
        yield _mode(endpoint)
        yield from _request(run, sought, quote)
        if run.reply and run.findings:
            yield from _keeping(run, run.reply, run.findings)
            if run.findings.succeeded and run.findings.is_readable:
                yield from _price(endpoint, run.reply, run.findings)


def _mode(endpoint: Endpoint) -> str:
    longest = f"{endpoint.reuse_terms.longest:,.0f} s"
    if endpoint.reuse_terms.learns:
        lifetime = f"for a learned lifetime of at most {longest}"
    else:
        lifetime = f"for {longest}, since the route has no `price` to learn from"
    if endpoint.observes:
        return f"Reuse is only observed, so it goes live. Switched on, a result would serve {lifetime}."
    return f"Reuse is on: a result serves {lifetime}."


def _request(run: DryRun, sought: Sought, quote: Quoter) -> Iterator[str]:
    if run.endpoint.price:
        if not sought.departure:
            yield "It has no departure date, so its lifetime goes by its market alone."
        elif paces.band_of(sought.departure, time.time()) == UNKNOWN_BAND:
            yield f"Its departure, {quote(sought.departure)}, is ignored: it is no date with the year first."
        else:
            yield f"Its departure date is {quote(sought.departure)}."
    wishes = directives.wishes_in(run.request.meta)
    if run.idempotency_key:
        yield "It has an Idempotency-Key, so it takes no part in reuse."
    elif wishes.oldest < 0:
        yield f"It asks for a live answer{', and for that not to be kept' if wishes.no_store else ''}."
    elif wishes != directives.ANY:
        yield f"It asks for an answer that is at most {wishes.oldest:,.0f} s old."


def _keeping(run: DryRun, reply: Reply, found: Findings) -> Iterator[str]:
    permission = directives.permission_in(reply.headers)
    admitted = Admitted(run.facts, NO_ONE, run.subject, None, run.idempotency_key, None)
    if obstacle := keeping.obstacle(admitted, Ending(reply, findings=found), permission):
        yield f"The response cannot be kept: {OBSTACLES.get(obstacle, obstacle)}."
        return
    yield f"Nothing in the response stops it from being kept{', but not for a pool' * permission.is_private}."
    if permission.age:
        yield f"By its Age, it is {permission.age:,} s old already."


def _price(endpoint: Endpoint, reply: Reply, found: Findings) -> Iterator[str]:
    if not endpoint.price:
        return
    prices = body_of(reply, endpoint.format).find_all(endpoint.price)
    if found.price is None:
        yield "`price` finds nothing though there are offers, so no lifetime is learned from it."
    elif not prices:
        yield "`price` finds nothing, which is taken for an empty result."
    else:
        yield f"`price` finds {len(prices):,} to compare with the next live answer's."
