"""What a response teaches the gate: the call's carrier, its tokens, and a result to degrade to."""

from l2b.gate import charging
from l2b.reuse import degraded
from l2b.gate import tokens
from l2b.gate.state import CallState
from ratelimits.core.redis import Command


def learn(call: CallState, succeeded: bool) -> list[Command]:
    """The commands that remain to be sent. A carrier found only now costs a round trip, for its decision."""
    endpoint, found_late = call.endpoint, False
    if endpoint.response_carrier and (call.is_in_doubt or not call.carrier):
        found = call.answer.find(endpoint.response_carrier)
        if carrier := tokens.known_carrier(found, call.caller.is_sandbox):
            found_late, call.suspects = carrier != call.carrier, ()
    if found_late:
        charging.judge(call, carrier, None)
    commands = _remember_tokens(call, found_late) if succeeded else charging.give_back(call)
    if found_late and endpoint.action:
        if replies := call.send(
            [*commands, charging.fetch_decision(call.caller.redis_keys, call.carrier, endpoint.action)]
        ):
            charging.judge(call, call.carrier, replies[-1])
        commands = []
    if succeeded and _keeps_result(call):
        commands.append(
            degraded.keep(call.caller.redis_keys, endpoint, call.fingerprint, call.response, call.now)
        )
    return commands


def _remember_tokens(call: CallState, found_late: bool) -> list[Command]:
    endpoint, caller = call.endpoint, call.caller
    carriers = {}
    # Beside any other clue, the token may be one that the upstream ignored.
    if found_late and len(call.readings) == len(call.clues) == 1 and call.clues[0].token:
        carriers[call.clues[0].token] = call.carrier
    # A search returns hundreds of tokens, and only those of a watched carrier can change an answer.
    keeps_all = caller.is_sandbox or not endpoint.is_search
    if endpoint.learn and (keeps_all or call.watched_carriers):
        watched = (call.watched_carriers or b"").decode().split()
        learned = tokens.learned(call.answer.find(endpoint.learn), call.carrier, caller.is_sandbox)
        carriers |= {token: code for token, code in learned.items() if keeps_all or code in watched}
    if not carriers:
        return []
    shelf = tokens.FROM_SEARCHES if endpoint.is_search else tokens.FROM_OTHER_CALLS
    return [tokens.remember(caller.redis_keys, shelf, carriers, call.now, endpoint.token_seconds)]


def _keeps_result(call: CallState) -> bool:
    if not (call.is_watched or call.caller.is_sandbox):
        return False
    # These count as successes, but nobody knows that they would answer the next caller.
    if call.status == 304 or (call.endpoint.success and not call.answer.verdict(call.endpoint.success)):
        return False
    return call.endpoint.keeps_results and bool(call.carrier) and not call.response.streaming
