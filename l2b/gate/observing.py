"""`reuse = "observe"`: live searches run through the rules of reuse afterwards, in the background.

A shadow stands for each result that would have been kept. Every call shows its price, so staleness is seen.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from l2b.formats.messages import Reply
from l2b.gate import keeping
from l2b.gate.keeping import Found
from l2b.gate.needs import Steps
from l2b.gate.reuse import Repeat
from l2b.gate.values import Admitted, Call, Ending, Sought
from l2b.reuse import directives, names, results
from ratelimits.core.buffers import Buffer
from ratelimits.core.redis import Command, RedisUnavailable, request_redis

AT_ONCE = 200


class Search(NamedTuple):
    call: Call
    admitted: Admitted
    sought: Sought
    ending: Ending  # without its body
    size: int
    answered_at: float


def note(call: Call, admitted: Admitted, ending: Ending, now: float) -> Steps[None]:
    body, sought, reply = admitted.facts.body, admitted.facts.sought, ending.reply
    if sought is None or call.caller.is_sandbox or admitted.idempotency_key:
        return
    if body.is_heavy:
        admitted.names = yield from keeping.names_of(call, body, for_reuse=True)
        body.raw = b""  # thousands of calls may wait here
    light = Reply(reply.status, reply.headers, reply.body and b"", carriers=reply.carriers)
    ending = Ending(light, ending.outcome, ending.findings)
    searches.add(Search(call, admitted, sought, ending, len(reply.body or b""), now))


def _replay(noted: list[Search]) -> None:
    if request_redis.is_down:
        return
    alike = defaultdict(list)
    for search in noted:
        call, admitted = search.call, search.admitted
        if not admitted.names:
            admitted.names = call.endpoint.naming.names(call.request, admitted.facts.body, call.caller, True)
        alike[admitted.names[0]].append(search)
    groups = list(alike.values())
    with suppress(RedisUnavailable):
        for start in range(0, len(groups), AT_ONCE):
            _replay_some(groups[start : start + AT_ONCE])


def _replay_some(groups: list[list[Search]]) -> None:
    asking = {tuple(each.admitted.names): each for group in groups for each in group}
    replies = request_redis.exchange([_find(each, wanted, 0) for wanted, each in asking.items()])
    stored, paces = {}, {}
    for wanted, (pace, rate, *pairs) in zip(asking, replies, strict=True):
        paces[wanted[0]] = [pace, rate]
        for name, head, ages in zip(wanted, pairs[::2], pairs[1::2], strict=True):
            if head:
                stored[name] = Found(name, results.unpack(head), float(ages))
    request_redis.exchange(
        [each for group in groups for each in _play(group, stored, paces[group[0].admitted.names[0]])]
    )


def _play(group: list[Search], stored: dict[bytes, Found], pace: list[Any]) -> Iterator[Command]:
    """One search's calls, in order. It gives the commands that leave the shadows as they then are."""
    puts: dict[bytes, Command] = {}
    unwritten: dict[bytes, float] = defaultdict(float)  # ages
    for search in group:
        call, admitted, sought, ending, size, now = search
        repeat, old = Repeat.of(call, sought, [], pace), None
        for name in admitted.names:
            if (found := stored.get(name)) and names.fits(found.result, call.request.meta):
                unwritten[name] += (age := found.result.age(call.started))
                stored[name] = Found(name, found.result, found.ages + age)
                repeat.found.append(stored[name])
        for found in repeat.found:
            was_in_flight = call.started < found.result.answered_at
            if repeat.may_have(found) or (was_in_flight and repeat.may_merge_with(found.result, now)):
                old = found.result
        if old:
            price = ending.findings and ending.findings.price
            repeat.note_reused(old, call.started, None if price is None else price != old.price)
            continue
        permission = directives.permission_in(ending.reply.headers)
        obstacle = keeping.obstacle(admitted, ending, permission)
        result = keeping.result_of(call, admitted, ending, permission, now)
        repeat.note_live(result, obstacle)
        if not (obstacle or repeat.wishes.no_store):
            name, seconds = admitted.names[-1 if permission.is_private else 0], call.endpoint.kept_seconds
            puts[name] = results.shadows.put(
                name, result, size, call.caller.account_id, call.started, seconds
            )
            stored[name], unwritten[name] = Found(name, result), 0
    yield from puts.values()
    for name, ages in unwritten.items():
        if ages:
            # One call, as late as they all were together, adds their ages.
            yield _find(group[0], (name,), stored[name].result.made_at + ages)


def _find(search: Search, wanted: tuple[bytes, ...], now: float) -> Command:
    """At the time 0, it adds no age."""
    return results.shadows.find(wanted, keeping.route_of(search.call), search.sought.market, now)


searches = Buffer(_replay, most=5000)
