"""What is left once a call has its answer: remembering what it taught, counting it, and its headers."""

import logging
import math
import time
from collections.abc import Hashable, Sequence
from functools import lru_cache

from l2b.counting import buffer, new_carriers, repeats, unrecognised
from l2b.counting.buffer import Outcome
from l2b.evaluation.decisions import Decision
from l2b.gate import carriers, keeping, looks, observing
from l2b.gate.needs import Redis, Steps, computed
from l2b.gate.values import Admitted, Call, Ending, Findings, Subject
from l2b.reuse import fingerprints, tokens
from ratelimits.core.redis import Command

logger = logging.getLogger("l2b.gate")

GateHeaders = Sequence[tuple[str, str]]


def settle(call: Call, admitted: Admitted, ending: Ending) -> Steps[GateHeaders]:
    subject, found, now = admitted.subject, ending.findings, time.time()
    try:
        if admitted.facts.unknown_carriers or (found and (found.unknown_carriers or found.new_carriers)):
            _note_carriers(admitted.facts.unknown_carriers, found)
        if found and (found.carrier or found.tokens):
            subject = yield from _learn(call, admitted, found, now)
        if admitted.facts.sought and admitted.reach:
            subject = yield from looks.count(
                call, admitted, admitted.facts.sought, admitted.reach, ending, now
            )
        elif ending.outcome and call.endpoint.action:
            for carrier in subject.suspects if ending.went_live and subject.suspects else (subject.carrier,):
                buffer.calls.add(
                    (call.caller.account_id, math.ceil(now), carrier, call.endpoint.action, ending.outcome)
                )
        if (
            ending.outcome
            and call.endpoint.action
            and subject.carrier
            and (subject.is_watched or call.caller.is_sandbox)
        ):
            yield from _watch(call, admitted, subject, ending, now)
        if call.endpoint.observes and ending.went_live and admitted.facts.is_search:
            yield from observing.note(call, admitted, ending, now)
    except Exception:
        logger.exception("The gate failed to settle a call, which was answered all the same.")
    headers = [
        ("RateLimit", call.meter.remaining_header(admitted.meters)),
        ("RateLimit-Policy", call.meter.policy_header),
    ]
    if call.endpoint.action and subject.carrier:
        headers += _ratio_headers(subject.decision, subject.is_watched, ending.outcome)
        if admitted.reach and ending.outcome and not ending.went_live:
            headers.append(("x-l2b-carrier", subject.carrier))
            headers += [("x-l2b-reason", "contract")] * subject.is_shed
    return headers


def _note_carriers(unknown: Sequence[str], found: Findings | None) -> None:
    for code in (*unknown, *found.unknown_carriers) if found else unknown:
        unrecognised.unknown_carriers.note(code)
    for code in found.new_carriers if found else ():
        new_carriers.reported.add(code)


def _learn(call: Call, admitted: Admitted, found: Findings, now: float) -> Steps[Subject]:
    """Remember the response's tokens. If it names another carrier, that one's decision rides along."""
    endpoint, keys, subject, facts = call.endpoint, call.caller.redis_keys, admitted.subject, admitted.facts
    commands: dict[Hashable, Command] = {}
    learned = dict(found.tokens or {})
    is_late = found.carrier not in ("", subject.carrier)
    if is_late:
        commands["decision"] = carriers.fetch_decision(keys, found.carrier, endpoint.action)
        # Beside any other clue, the token may be one that the upstream ignored.
        if (
            found.succeeded
            and not facts.is_ambiguous
            and len(facts.clues) == 1
            and (token := facts.clues[0][0])
        ):
            learned.setdefault(token, found.carrier)
    if learned:
        commands["tokens"] = tokens.remember(keys, learned, endpoint.is_search, now, endpoint.token_seconds)
    replies = (yield Redis(commands)) if commands else {}
    if is_late:
        return carriers.judge(call, found.carrier, replies.get("decision"))
    return (
        Subject(subject.carrier, subject.decision, subject.terms, subject.is_watched)
        if found.carrier
        else subject
    )


def _watch(call: Call, admitted: Admitted, subject: Subject, ending: Ending, now: float) -> Steps[None]:
    """Note whether the call was a repeat, and keep its result to degrade to."""
    caller, endpoint, body = call.caller, call.endpoint, admitted.facts.body
    if subject.is_watched:
        fingerprint = yield from computed(
            body.is_heavy, fingerprints.of, call.request, body, endpoint.sameness
        )
        repeats.note(caller.account_id, caller.key_id, subject.carrier, endpoint.action, fingerprint, now)
    if endpoint.keeps_results and ending.succeeded and not admitted.names:  # reuse keeps its own
        yield from keeping.keep_to_degrade(call, admitted, ending, now)


@lru_cache(maxsize=16_384)
def _ratio_headers(decision: Decision, is_watched: bool, outcome: Outcome | None) -> GateHeaders:
    # A header says what happened to this call, so it never says CONTROL.
    if outcome is Outcome.DEGRADED or outcome is Outcome.REJECTED:
        state = outcome.name
    else:
        state = "WARNING" if is_watched else "NORMAL"
    return (
        ("x-l2b-current", decision.current),
        ("x-l2b-limit", decision.limit),
        ("x-l2b-window-minutes", decision.window_minutes),
        ("x-l2b-state", state),
    )
