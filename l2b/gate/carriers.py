"""Finding the carrier that a call is about, and the decision for it."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from l2b.evaluation import decisions
from l2b.evaluation.rules import rulebook
from l2b.formats.documents import as_text
from l2b.gate.endpoints import Endpoint
from l2b.gate.readings import MOST_VALUES, Reading, values_of
from l2b.gate.values import Call, Clue, Facts, Subject
from l2b.models.carriers import CODE, MOST_CARRIERS, SANDBOX_CARRIERS, normalise_code
from l2b.policy import Mode, State
from l2b.reuse import tokens
from ratelimits.core.redis import Command, Packed
from ratelimits.core.redis_keys import AccountKeys

WATCHED = "watched"
NOBODY = Subject(is_in_doubt=True)


class Codes:
    """Reads the carriers' codes in one message, and collects those that are not in the table."""

    __slots__ = ("_is_sandbox", "_may_join", "new", "unknown")

    def __init__(self, is_sandbox: bool, may_join: bool = False) -> None:
        # Anybody can get a sandbox key, and test inventory has made-up carriers.
        self._is_sandbox, self._may_join = is_sandbox, may_join and not is_sandbox
        self.unknown: list[str] = []
        self.new: list[str] = []

    def known(self, value: Any) -> str:
        """The code that an expression found, or "" if it neither is in the table nor may join it."""
        if type(value) is not str:
            return ""
        table = rulebook.current.carriers
        if value in table:
            return value
        code = normalise_code(as_text(value))
        if code in table or code in self.new or (self._is_sandbox and code in SANDBOX_CARRIERS):
            return code
        if self._may_join and well_formed(code) and len(table) + len(self.new) < MOST_CARRIERS:
            self.new.append(code)
            return code
        if code and len(self.unknown) < MOST_VALUES:
            self.unknown.append(code[:16])
        return ""

    def all_known(self, values: list[Any]) -> frozenset[str]:
        """Of codes in lists or between commas. A search's hundreds of offers have only a few."""
        try:
            if (distinct := frozenset(values)) <= rulebook.current.carriers:
                return distinct
        except TypeError:
            distinct = frozenset(texts_in(values))
        return frozenset(self.known(code) for text in texts_in(distinct) for code in text.split(",")) - {""}


def texts_in(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if type(value) is str:
            yield value
        elif type(value) is list:
            yield from texts_in(value)


def well_formed(value: Any) -> str:
    """The code, if it could be one."""
    code = normalise_code(value) if type(value) is str else ""
    return code if CODE.match(code) else ""


def clues_in(endpoint: Endpoint, readings: Sequence[Reading], codes: Codes) -> list[Clue]:
    """Each that an upstream might follow, the most trusted first.

    A named carrier stands in for a token that is not remembered. Beside one that is, it can get the call
    controlled, but not counted.
    """
    clues: dict[Clue, None] = {}
    for reading in readings:
        named, has_token = [], False
        for value in values_of(endpoint.carrier, reading) if endpoint.carrier else ():
            if value:
                named.append(codes.known(value))
        for value in values_of(endpoint.token, reading) if endpoint.token else ():
            if token := as_text(value):
                clues[token, next(filter(None, named), ""), False], has_token = None, True
        for carrier in named:
            clues["", carrier, has_token] = None
    return list(clues)


def lookups(call: Call, clues: Sequence[Clue]) -> dict[Hashable, Command]:
    endpoint, keys = call.endpoint, call.caller.redis_keys
    commands: dict[Hashable, Command] = {}
    for clue in clues:
        token, carrier, _ = clue
        if token:
            commands[clue] = tokens.recall(keys, token, call.started, carrier, endpoint.action)
        elif carrier:
            commands[clue] = fetch_decision(keys, carrier, endpoint.action)
    if endpoint.is_search and endpoint.learn:
        commands[WATCHED] = fetch(keys, decisions.WATCHED_CARRIERS)
    return commands


def follow(call: Call, facts: Facts, replies: Mapping[Hashable, Any]) -> Subject:
    """The most trusted carrier, unless another that the call may reach is in CONTROL."""
    published, suspects, is_in_doubt = {}, [], facts.is_ambiguous
    for clue in facts.clues:
        (token, carrier, is_outranked), decision = clue, replies.get(clue)
        if token:
            remembered, decision = decision or (b"", None)
            carrier, is_in_doubt = remembered.decode() or carrier, is_in_doubt or not remembered
        if carrier:
            published[carrier] = decision
            if not is_outranked and carrier not in suspects:
                suspects.append(carrier)
    if not suspects:
        return NOBODY
    if len(published) == 1:
        return judge(call, suspects[0], published[suspects[0]], is_in_doubt)
    subjects = {
        carrier: judge(call, carrier, decision, True, suspects) for carrier, decision in published.items()
    }
    controlled = (each for each in subjects.values() if each.is_controlled and not call.endpoint.commits)
    return next(controlled, subjects[suspects[0]])


def judge(
    call: Call, carrier: str, published: bytes | None, is_in_doubt: bool = False, suspects: Sequence[str] = ()
) -> Subject:
    """The published decision counts only if it is fresh, and a rule that the client can see applies."""
    if published is not None:
        caller, decision = call.caller, decisions.parse(published)
        terms = rulebook.current.terms_for(
            caller.environment, caller.client_id, carrier, call.endpoint.action
        )
        if terms and terms.mode != Mode.SHADOW and call.started <= decision.good_until:
            return Subject(carrier, decision, terms, decision.state != State.NORMAL, is_in_doubt, suspects)
    return Subject(carrier, is_in_doubt=is_in_doubt, suspects=suspects)


def fetch_decision(keys: AccountKeys, carrier: str, action: str) -> Command:
    return fetch(keys, decisions.field(carrier, action))


@lru_cache(maxsize=16_384)
def fetch(keys: AccountKeys, field: str) -> Command:
    return Packed(("HGET", keys.decisions, field))
