"""Something that a partner can call: a route, a marked view or an endpoint of the test supplier."""

import hashlib
import re
from dataclasses import dataclass
from enum import Enum

from l2b.gate.endpoints import Endpoint
from l2b.gateway.paths import shape_of
from l2b.schema.bodies import Bodies

ANY_METHOD = "*"
NEVER = ("`false`", "false()")


class Keys(Enum):
    """Which keys work: as a word for programs, and as a sentence."""

    BOTH = "both", "Takes live and sandbox keys."
    STAND_IN = "both", "Takes live and sandbox keys. A sandbox key reaches the test supplier."
    LIVE = "live", "Live only: it has no sandbox."
    LIVE_BUT_FOR_SOME = "live", "A sandbox key works only on the test supplier's endpoints, listed apart."
    SANDBOX = "sandbox", "Sandbox only: it reaches the test supplier, and no live API is connected."

    def __init__(self, environments: str, sentence: str) -> None:
        self.environments = environments
        self.sentence = sentence


@dataclass(frozen=True)
class Operation:
    method: str  # may be *
    path: str  # as a route has it: with {name}, and perhaps /*
    endpoint: Endpoint
    keys: Keys
    summary: str = ""
    group: str = ""
    name: str = ""  # its id, where it has one of its own
    bodies: Bodies | None = None
    is_shared: bool = False  # the request chooses among those on its URL
    error_format: str = ""  # that of its upstream's error template

    @property
    def id(self) -> str:
        operation = f"when{self.endpoint.operation_id}" if self.is_shared else ""
        return self.name or id_of(self.method, self.path, operation)

    @property
    def spends_allowance(self) -> bool:
        when = self.endpoint.search_when
        return self.endpoint.is_search and not (when and when.source.strip() in NEVER)

    @property
    def spends_quota(self) -> bool:
        return self.endpoint.is_charged and not self.endpoint.has_own_bucket

    @property
    def is_poll(self) -> bool:
        return self.endpoint.counts_looks and self.endpoint.is_search and not self.spends_allowance

    @property
    def has_ratio(self) -> bool:
        """A hotel search reaches no airline."""
        endpoint = self.endpoint
        if endpoint.counts_looks:
            return bool(endpoint.carrier or endpoint.response_carrier)
        return bool(endpoint.action)

    @property
    def may_be_controlled(self) -> bool:
        return self.has_ratio and not (self.endpoint.commits or self.is_poll)

    @property
    def may_be_blocked(self) -> bool:
        """It is a search, which any of the carriers that it would reach can stop."""
        return self.endpoint.counts_looks and self.may_be_controlled


def id_of(method: str, path: str, operation: str = "") -> str:
    """It depends on no other route. The digest tells /a-b from /a/b."""
    shape = shape_of(path)
    words = "".join(word[0].upper() + word[1:] for word in re.findall(r"[A-Za-z0-9]+", shape))
    digest = hashlib.sha256(f"{method} {shape} {operation}".encode()).hexdigest()[:8]
    return f"{'any' if method == ANY_METHOD else method.lower()}{words}_{digest}"
