"""What a request gives away about its carrier."""

from collections.abc import Sequence
from typing import NamedTuple

from l2b.gate import tokens
from l2b.gate.endpoints import Endpoint
from l2b.gate.facts import Facts


class Clue(NamedTuple):
    token: str
    carrier: str  # the one that the request names, if L2B knows it. It stands in for a forgotten token
    is_outranked: bool = False  # by a token beside it: this can get a call controlled, but not counted


def find(endpoint: Endpoint, readings: Sequence[Facts], is_sandbox: bool) -> list[Clue]:
    """Each that an upstream might follow, the most trusted first."""
    clues: dict[Clue, None] = {}
    for facts in readings:
        named = [
            tokens.known_carrier(value, is_sandbox)
            for value in (endpoint.carrier.candidates(facts) if endpoint.carrier else ())
            if value
        ]
        has_token = False
        for value in endpoint.token.candidates(facts) if endpoint.token else ():
            if token := tokens.as_text(value):
                clues[Clue(token, next(filter(None, named), ""))], has_token = None, True
        for carrier in named:
            clues[Clue("", carrier, has_token)] = None
    return list(clues)
