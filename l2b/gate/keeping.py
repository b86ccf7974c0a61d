"""Keeping a live reply, and making a reply out of one that was kept."""

import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from l2b.formats.messages import Reply
from l2b.formats.requests import RequestBody
from l2b.formats.responses import is_heavy
from l2b.gate import findings
from l2b.gate.needs import Redis, Steps, Wait, computed
from l2b.gate.values import Admitted, Call, Ending
from l2b.reuse import directives, names, results
from l2b.reuse.directives import Permission
from l2b.reuse.flights import shared_future
from l2b.reuse.results import Result
from l2b.reuse.stored import RecentResponses, StoredResponse
from ratelimits.core.redis import Command

# What belongs to the call that went live, and not to its result.
NOT_KEPT = re.compile(
    rb"content-length|date|age|set-cookie|retry-after|server-timing|traceresponse|traceparent|cf-ray"
    rb"|.*(request|correlation|trace)[-_]?id|.*rate[-_]?limit.*"
)
ACCEPTED = 202
FETCH_SECONDS = 5

recent = RecentResponses(32 * 1024 * 1024)
_fetching: dict[str, Future[StoredResponse | None]] = {}


class Found(NamedTuple):
    name: bytes
    result: Result
    ages: float = 0  # at which it has been asked for, this call included


def names_of(call: Call, body: RequestBody, for_reuse: bool) -> Steps[list[bytes]]:
    naming = call.endpoint.naming.names
    return computed(body.is_heavy, naming, call.request, body, call.caller, for_reuse)


def route_of(call: Call) -> str:
    return results.route_name(call.request.method, call.request.route, call.endpoint.operation_id)


def fitting(
    call: Call, wanted: Sequence[bytes], heads: Iterable[bytes | None], ages: Sequence[bytes | None] = ()
) -> list[Found]:
    """Those that were found, and are for the same headers where they vary. The newest is first."""
    found = [
        Found(name, result, float(ages[position] or 0) if ages else 0)
        for position, (name, head) in enumerate(zip(wanted, heads, strict=True))
        if head and names.fits(result := results.unpack(head), call.request.meta)
    ]
    return sorted(found, key=lambda each: -each.result.made_at) if len(found) > 1 else found


def obstacle(admitted: Admitted, ending: Ending, permission: Permission) -> str:
    """Why a live reply cannot be kept, or ""."""
    found = ending.findings
    if not (found and found.succeeded):
        return "failed"
    if admitted.facts.sought is None:
        # Any action but a search is degraded to whatever its client last got.
        is_whole = found.is_reusable and ending.reply.body is not None
        return "" if is_whole and "*" not in permission.vary else "unreadable"
    if found.search_id or admitted.facts.sought.is_poll or ending.reply.status == ACCEPTED:
        return "unfinished"  # the rest of it could not be polled for again
    if not (found.is_reusable and found.is_readable) or ending.reply.body is None:
        return "unreadable"
    return "carriers skipped" if admitted.reach and admitted.reach.skipped else permission.obstacle


def result_of(call: Call, admitted: Admitted, ending: Ending, permission: Permission, now: float) -> Result:
    sought, found = admitted.facts.sought, ending.findings
    varies_by = call.endpoint.naming.varies_by(permission.vary) if permission.vary else ()
    if sought and found:
        carriers = sought.reached(found.offered or frozenset(), ending.reply.carriers is not None)
    else:
        carriers = frozenset([(found and found.carrier) or admitted.subject.carrier])
    return Result(
        secrets.token_hex(8),
        now - permission.age,
        now,
        route_of(call),
        sought.market if sought else "",
        carriers,
        found.price if found else None,
        varies_by,
        names.variant(varies_by, call.request.meta),
    )


def put(call: Call, wanted: Sequence[bytes], result: Result, reply: Reply, is_private: bool) -> Command:
    stored = StoredResponse.of(reply, result.made_at, lambda name: not NOT_KEPT.fullmatch(name))
    if call.endpoint.reuses:
        recent.add(result.id, stored)
    name, seconds = wanted[-1 if is_private else 0], call.endpoint.kept_seconds
    return results.kept.put(name, result, stored.pack(), call.caller.account_id, call.started, seconds)


def keep_to_degrade(call: Call, admitted: Admitted, ending: Ending, now: float) -> Steps[None]:
    permission = directives.permission_in(ending.reply.headers)
    if not obstacle(admitted, ending, permission):
        wanted = yield from names_of(call, admitted.facts.body, for_reuse=False)
        result = result_of(call, admitted, ending, permission, now)
        yield Redis({"result": put(call, wanted, result, ending.reply, is_private=True)})


def reply_from(call: Call, found: Found, now: float, status: str = "") -> Steps[Reply | None]:
    """None if it has just gone."""
    stored = recent.get(found.result.id) or (yield from _fetch(found))
    if stored is None:
        return None
    added = {"age": str(int(found.result.age(now)))}
    if status:
        earlier = stored.headers.get("cache-status")
        added["cache-status"] = f"{earlier}, {status}" if earlier else status
    return (yield from computed(stored.is_heavy_for(call.request), stored.reply_to, call.request, added))


def tokens_in(call: Call, admitted: Admitted, reply: Reply) -> Steps[Mapping[str, str] | None]:
    """Those that this account wants to learn, as the result may have been another's."""
    if not (call.endpoint.learn and (admitted.watched_carriers or call.caller.is_sandbox)):
        return None
    return (
        yield from computed(is_heavy(reply), findings.read, findings.Asked.of(call, admitted), reply)
    ).tokens


def _fetch(found: Found) -> Steps[StoredResponse | None]:
    """Once for all the calls that want it: a crowd that each fetched megabytes would stall Redis."""
    key, stored = found.result.id, None
    if (fetching := _fetching.setdefault(key, mine := shared_future())) is not mine:
        fetched: StoredResponse | None = yield Wait(fetching, FETCH_SECONDS)
        return fetched
    try:
        replies = yield Redis({"body": results.kept.body(found.name)})
        if (packed := replies.get("body")) and packed.startswith(key.encode()):
            recent.add(key, stored := StoredResponse.unpack(packed[len(key) :]))
        return stored
    finally:
        del _fetching[key]
        mine.set_result(stored)
