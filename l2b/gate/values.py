"""What the stages take and return. None is changed once it is made."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from l2b.counting.buffer import Outcome
from l2b.evaluation.decisions import UNKNOWN, Decision
from l2b.formats.messages import Reply, Request
from l2b.formats.requests import RequestBody
from l2b.gate.endpoints import Endpoint
from l2b.gate.needs import Steps
from l2b.policy import Mode, State, Terms
from ratelimits.auth.callers import Caller
from ratelimits.errors import Refusal
from ratelimits.limits.meters import Admission, Meter, Nonce

# A token, the carrier named beside it, and whether a token outranks that name. See `carriers.clues_in`.
Clue = tuple[str, str, bool]


@dataclass(slots=True)
class Call:
    request: Request
    endpoint: Endpoint
    caller: Caller
    nonce: Nonce | None
    meter: Meter
    started: float
    body: RequestBody | None = None  # if it was needed to find the caller or the operation
    refusal: Refusal | None = None  # if no operation could be chosen


@dataclass(slots=True)
class Sought:
    """What a search, or a poll of one, asks for."""

    is_poll: bool = False
    named: frozenset[str] = frozenset()
    is_restricted: bool = False  # to those, however it is read
    market: str = ""
    search_id: str = ""
    departure: str = ""

    def reached(self, offered: frozenset[str], is_stated: bool) -> frozenset[str]:
        """An upstream that states its carriers outranks the request."""
        return offered if is_stated or not self.named else self.named | offered


@dataclass(slots=True)
class Facts:
    """What the request says."""

    body: RequestBody
    is_search: bool = False
    clues: Sequence[Clue] = ()
    is_ambiguous: bool = False  # upstreams could read it in several ways
    reference: str = ""  # of the order that it pays for
    unknown_carriers: Sequence[str] = ()
    sought: Sought | None = None


@dataclass(slots=True)
class Subject:
    """The carrier that a call is about, and where the client stands with it."""

    carrier: str = ""
    decision: Decision = UNKNOWN
    terms: Terms | None = None
    is_watched: bool = False  # in WARNING or CONTROL
    is_in_doubt: bool = False  # the upstream may take the call to be about another carrier
    suspects: Collection[str] = ()  # where there are several, each is counted unless the response tells
    is_shed: bool = False  # for the sake of the carrier's contract

    @property
    def is_controlled(self) -> bool:
        """The rule must enforce now, and have done so when the client was judged and warned."""
        decision, terms = self.decision, self.terms
        return self.is_shed or (
            decision.state == State.CONTROL
            and terms is not None
            and terms.mode == decision.mode == Mode.ENFORCE
        )


@dataclass(slots=True)
class Reach:
    """The carriers that a search would reach, and where the client stands with them."""

    expected: frozenset[str] | None  # None for all
    decisions: Mapping[str, bytes]  # by carrier, the worst first
    watched: Collection[str] = ()  # in WARNING or CONTROL, or warned
    warned: Collection[str] = ()  # that its searches may be shed
    blocked: Collection[str] = ()  # those of the expected that it may not reach
    skipped: Collection[str] = ()  # all that the upstream is told to leave out


@dataclass(slots=True)
class Admitted:
    facts: Facts
    meters: Admission
    subject: Subject
    watched_carriers: bytes | None  # fetched only for a search that learns tokens
    idempotency_key: str
    refusal: Refusal | None
    reach: Reach | None = None
    names: Sequence[bytes] = ()  # under which a search's result is kept, if it may be reused
    results: list[Any] | None = None  # what Redis has under those


@dataclass(slots=True)
class Sale:
    """What a call did to an order."""

    carrier: str = ""  # as the response names it, even if that is not in the table
    ordered: str = ""  # the reference that it makes
    is_add_on: bool = False
    travellers: Sequence[str] = ()  # as digests
    paid: str = ""  # the reference that it pays for
    is_booking: bool = True  # not so for a held order
    was_booked_before: bool = False
    cancelled: Sequence[str] | None = None  # the references that it cancels. None if it is no cancellation
    is_inconclusive: bool = False  # it does not say whether money moved


@dataclass(slots=True)
class Findings:
    """What the response says."""

    succeeded: bool
    is_reusable: bool = False
    carrier: str = ""  # looked for only where the request left it open
    tokens: Mapping[str, str] | None = None
    sale: Sale | None = None
    login: tuple[str, float] | None = None  # a token, and the seconds that it lasts
    unknown_carriers: Sequence[str] = ()
    new_carriers: Sequence[str] = ()  # those that are to join the table
    offered: frozenset[str] | None = None  # the carriers of a search. None if the response does not say
    search_id: str = ""
    is_readable: bool = False
    price: int | None = None  # a checksum


@dataclass(slots=True)
class Ending:
    """How a call was answered."""

    reply: Reply
    outcome: Outcome | None = None  # None for a replay, a reused result, and a call that was refused
    findings: Findings | None = None
    is_reused: bool = False

    @property
    def sale(self) -> Sale:
        return (self.findings and self.findings.sale) or Sale()

    @property
    def succeeded(self) -> bool:
        return self.outcome is Outcome.LIVE

    @property
    def went_live(self) -> bool:
        return self.outcome is Outcome.LIVE or self.outcome is Outcome.FAILED


class Hold(Protocol):
    """Something that a stage has taken: a search, a key or a payment's attempt."""

    def release(self, ending: Ending) -> Steps[Any]: ...
