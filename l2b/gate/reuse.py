"""Answering a search from a result that is still right, or from the same search in flight."""

import secrets
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from l2b.gate import keeping
from l2b.gate.keeping import Found
from l2b.gate.needs import Redis, Steps, Wait
from l2b.gate.values import Admitted, Call, Ending, Findings, Hold, Sought
from l2b.policy.lifetimes import Lifetime
from l2b.reuse import directives, flights, paces, results, tallies
from l2b.reuse.directives import Wishes
from l2b.reuse.flights import FLIGHTS
from l2b.reuse.results import Result
from l2b.reuse.tallies import Tally
from ratelimits.core.redis import Command

HIT, MERGED = "l2b; hit", "l2b; fwd=miss; collapsed"


@dataclass(slots=True)
class Repeat:
    """A search that may have been made before, and what the store has for it."""

    call: Call
    sought: Sought
    found: list[Found]
    lifetime: Lifetime
    band: int
    wishes: Wishes

    @classmethod
    def of(cls, call: Call, sought: Sought, names: Sequence[bytes], reply: list[Any]) -> "Repeat":
        """From the reply to `Store.find`."""
        band = paces.band_of(sought.departure, call.started)
        lifetime = paces.lifetime(call.endpoint.reuse_terms, reply[0], reply[1], band)
        found = keeping.fitting(call, names, reply[2::2], reply[3::2])
        return cls(call, sought, found, lifetime, band, directives.wishes_in(call.request.meta))

    def may_have(self, found: Found) -> bool:
        age = found.result.age(self.call.started)
        return age <= self.wishes.oldest and self.lifetime.allows(age, found.ages)

    def may_merge_with(self, result: Result, now: float) -> bool:
        return result.age(now) <= min(self.wishes.oldest, self.call.endpoint.reuse_terms.longest)

    def note_reused(self, result: Result, now: float, is_stale: bool | None = None) -> None:
        risk = self.lifetime.risk(age := result.age(now))
        self._note(result.carriers, Tally(1, 1, age, risk if is_stale is None else is_stale, risk))

    def note_live(self, result: Result, obstacle: str) -> None:
        """A refresh shows whether the price has changed."""
        tally, old = Tally(), self.found[0].result if self.found else None
        if old and old.price is not None and result.price is not None and obstacle != "carriers skipped":
            age = result.made_at - old.made_at
            if 0 < age <= self.call.endpoint.reuse_terms.remembered:
                changes, exposure, cut_short = self.lifetime.evidence(
                    age, self.found[0].ages, old.price != result.price
                )
                # A refresh that the partner asked for says nothing of the budget.
                tally = Tally(
                    changes=changes, exposure=exposure, cut_short=cut_short and age <= self.wishes.oldest
                )
        self._note(result.carriers, tally, obstacle)

    def _note(self, carriers: frozenset[str], tally: Tally, obstacle: str = "") -> None:
        call, caller = self.call, self.call.caller
        route = tallies.Route(keeping.route_of(call), call.endpoint.observes, call.endpoint.reuse_terms)
        market = None if caller.is_sandbox else self.sought.market
        subject = tallies.Subject(route, caller.account_id, market, self.band, carriers, obstacle)
        tallies.answers.add((subject, tally))


def repeat_of(call: Call, admitted: Admitted) -> Repeat | None:
    """None unless it may be reused, and Redis has answered."""
    sought = admitted.facts.sought
    return Repeat.of(call, sought, admitted.names, admitted.results) if admitted.results and sought else None


def recall(admitted: Admitted, repeat: Repeat) -> Steps[Ending | None]:
    for found in repeat.found:
        if repeat.may_have(found):
            return (yield from _answer(admitted, repeat, found, repeat.call.started, HIT))
    return None


def merge(admitted: Admitted, repeat: Repeat, held: list[Hold]) -> Steps[Ending | None]:
    """The answer of the same search in flight, or None if this one is to go live."""
    call, names, token = repeat.call, admitted.names, secrets.token_hex(8)
    held.append(live := Live(admitted, repeat))
    if repeat.wishes.oldest < 0 or (admitted.reach and admitted.reach.skipped):
        return None
    heads = results.kept.heads(names)
    replies = yield Redis({"leader": flights.claim(names[0], token), "heads": heads})
    if not replies:
        return None
    if not replies["leader"]:
        live.token, FLIGHTS.led[token] = token, names[0]
    # One may have landed since this call was admitted.
    ending = yield from _landed(admitted, repeat, replies["heads"])
    if ending or not replies["leader"]:
        return ending
    yield Wait(FLIGHTS.landing(names[0], replies["leader"].decode()), call.endpoint.answer_seconds)
    replies = yield Redis({"heads": heads})
    return (yield from _landed(admitted, repeat, replies["heads"])) if replies else None


def abandon(held: list[Hold]) -> None:
    """Its lease is no longer renewed, so those who wait for it go live."""
    for hold in held:
        if isinstance(hold, Live):
            hold.abandon()


def _landed(admitted: Admitted, repeat: Repeat, heads: list[bytes | None]) -> Steps[Ending | None]:
    now, seen = time.time(), [each.result.id for each in repeat.found]
    for found in keeping.fitting(repeat.call, admitted.names, heads):
        if found.result.id not in seen and repeat.may_merge_with(found.result, now):
            return (yield from _answer(admitted, repeat, found, now, MERGED))
    return None


def _answer(
    admitted: Admitted, repeat: Repeat, found: Found, now: float, status: str
) -> Steps[Ending | None]:
    call = repeat.call
    reply = yield from keeping.reply_from(call, found, now, status)
    if reply is None:
        return None
    repeat.note_reused(found.result, now)
    tokens = yield from keeping.tokens_in(call, admitted, reply)
    return Ending(
        reply, findings=Findings(True, tokens=tokens, offered=found.result.carriers), is_reused=True
    )


@dataclass(slots=True)
class Live:
    """A search whose result is kept, and that others may be waiting for."""

    admitted: Admitted
    repeat: Repeat
    token: str = ""  # if it leads

    def release(self, ending: Ending) -> Steps[None]:
        call, names = self.repeat.call, self.admitted.names
        commands: dict[Hashable, Command] = {}
        try:
            if ending.went_live:
                permission = directives.permission_in(ending.reply.headers)
                obstacle = keeping.obstacle(self.admitted, ending, permission)
                result = keeping.result_of(call, self.admitted, ending, permission, time.time())
                if not (obstacle or self.repeat.wishes.no_store):
                    commands["kept"] = keeping.put(call, names, result, ending.reply, permission.is_private)
            if self.token:
                commands["landed"] = flights.release(names[0])
            replies = (yield Redis(commands)) if commands else {}
            if ending.went_live:
                self.repeat.note_live(
                    result, "no room" if replies.get("kept") == results.NO_ROOM else obstacle
                )
        finally:
            self.abandon()

    def abandon(self) -> None:
        if FLIGHTS.led.pop(self.token, None):
            FLIGHTS.land(self.admitted.names[0], self.token)
