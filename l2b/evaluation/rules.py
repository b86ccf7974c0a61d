"""Which carriers exist, which rule wins for a dimension, and what ops' overrides make of it."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from itertools import product
from typing import NamedTuple

from l2b.models import Carrier, Rule
from l2b.models.overrides import Kind, Override
from l2b.policy import Action, Mode, OnMiss, State, Terms
from ratelimits.core.config_cache import ConfigCache
from ratelimits.models import Environment

# Environment, client id, carrier code and action. None leaves a part open.
Scope = tuple[str, int | None, str | None, str | None]

# A forced dimension needs figures for its headers and notices, even where no rule gives any.
STAND_IN = Terms(window_hours=24, limit=Decimal(80), base_orders=2)


def scope_of(rule: Rule) -> Scope:
    return rule.environment, rule.client_id, rule.carrier.code if rule.carrier else None, rule.action or None


class Ruling(NamedTuple):
    """What applies to one dimension: its winning rule, after overrides."""

    terms: Terms | None
    override: str = ""  # the kind of override that decides the mode, if one does
    forced_state: str = ""
    granted_orders: int = 0
    is_frozen: bool = False
    is_spared: bool = False  # an override keeps a contract from shedding it


class Rulebook:
    def __init__(
        self,
        carriers: Iterable[str],
        rules: dict[Scope, Terms],
        overrides: Iterable[Override] = (),
        enforced: Iterable[str] = (),
    ) -> None:
        self.carriers = frozenset(carriers)
        self.enforced = frozenset(enforced)  # the carriers whose contracts are
        self.rules = rules
        self.expiries: list[float] = []
        self._overrides: defaultdict[tuple[str, int] | None, list[tuple[float, Override]]] = defaultdict(list)
        for override in overrides:
            account, expiry = override.account, override.expires_at.timestamp()
            whose = (account.environment, account.client_id) if account else None
            self._overrides[whose].append((expiry, override))
            self.expiries.append(expiry)
        self._winners: dict[Scope, Terms | None] = {}
        # The gate's answers, and the moment at which an expiry puts them out of date.
        self._answers: tuple[dict[Scope, Terms | None], float] = {}, -math.inf

    @classmethod
    def load(cls) -> "Rulebook":
        rows = Rule.objects.values_list("environment", "client", "carrier__code", "action", *Terms._fields)
        rules = {
            (environment, client, carrier, action or None): Terms(*terms)
            for environment, client, carrier, action, *terms in rows
        }
        overrides = Override.objects.filter(is_settled=False).select_related("account").order_by("pk")
        modes = dict(Carrier.objects.values_list("code", "contract_mode"))
        return cls(modes, rules, overrides, (code for code, mode in modes.items() if mode == Mode.ENFORCE))

    def terms_for(self, environment: str, client_id: int, carrier: str, action: str) -> Terms | None:
        """The terms at this moment. An override expires here by the clock alone, whatever is down."""
        dimension = environment, client_id, carrier, action
        (answers, good_until), now = self._answers, time.time()
        if now >= good_until:
            answers = {}
            self._answers = answers, min((at for at in self.expiries if at > now), default=math.inf)
        try:
            return answers[dimension]
        except KeyError:
            ruling = self.ruling(*dimension, now)
            terms = ruling.terms
            # Until a force that has expired is settled, the published decision may still be the forced one.
            is_unsettled = any(override.kind == Kind.FORCE for _, override in self._covering(*dimension))
            if is_unsettled and not ruling.forced_state:
                terms = _without_control(terms)
            answers[dimension] = terms
            return terms

    def may_shed(self, client_id: int, carrier: str, now: float) -> bool:
        """Whether a live client's searches may be, at this moment."""
        return (
            carrier in self.enforced
            and not self.ruling(Environment.LIVE, client_id, carrier, Action.SEARCH, now).is_spared
        )

    def spared(self, client_id: int, now: float) -> list[str]:
        """The enforced carriers on which they may not."""
        if None not in self._overrides and (Environment.LIVE, client_id) not in self._overrides:
            return []
        return [carrier for carrier in self.enforced if not self.may_shed(client_id, carrier, now)]

    def ruling(self, environment: str, client_id: int, carrier: str, action: str, now: float) -> Ruling:
        terms = self.winner(environment, client_id, carrier, action)
        if not self._overrides:
            return Ruling(terms)
        overrides = self.overrides_for(environment, client_id, carrier, action, now)
        latest = {override.kind: override for override in overrides}
        deciding = forced_state = ""
        if force := latest.get(Kind.FORCE):
            deciding, forced_state = force.kind, force.state
            terms = _forced(terms, forced_state, environment)
        reprieve = latest.get(Kind.EXEMPT) or latest.get(Kind.CONTROL_OFF)
        if reprieve and terms and terms.mode == Mode.ENFORCE:
            deciding, terms = deciding or reprieve.kind, _without_control(terms)
        is_spared = bool(reprieve) or forced_state not in ("", State.CONTROL)
        granted = sum(override.amount or 0 for override in overrides if override.kind == Kind.GRANT_ORDERS)
        return Ruling(terms, deciding, forced_state, granted, Kind.FREEZE in latest, is_spared)

    def winner(self, environment: str, client_id: int, carrier: str, action: str) -> Terms | None:
        """The winning rule's own terms."""
        dimension = environment, client_id, carrier, action
        try:
            return self._winners[dimension]
        except KeyError:
            matches = self.matches(*dimension)
            terms = self._winners[dimension] = self.rules[matches[0]] if matches else None
            return terms

    def matches(self, environment: str, client_id: int, carrier: str, action: str) -> list[Scope]:
        """The rules that match, winner first: client, then carrier, then action. Shadows come last."""
        # A limit that was meant for verifies must never start to control searches.
        actions = [action] if action == Action.SEARCH else [action, None]
        scopes = product([environment], [client_id, None], [carrier, None], actions)
        found: list[Scope] = [scope for scope in scopes if scope in self.rules]
        return sorted(found, key=lambda scope: self.rules[scope].mode == Mode.SHADOW)

    def overrides_for(
        self, environment: str, client_id: int, carrier: str, action: str, now: float
    ) -> list[Override]:
        covering = self._covering(environment, client_id, carrier, action)
        return [override for expiry, override in covering if expiry > now]

    def _covering(
        self, environment: str, client_id: int, carrier: str, action: str
    ) -> list[tuple[float, Override]]:
        return [
            (expiry, override)
            for whose in (None, (environment, client_id))
            for expiry, override in self._overrides.get(whose, ())
            if override.carrier in ("", carrier) and override.action in ("", action)
            if override.kind != Kind.GRANT_SEARCHES
        ]


def _forced(terms: Terms | None, state: str, environment: str) -> Terms:
    # The partner sees a forced dimension's figures, and a shadow rule's are for ops alone.
    if terms is None or terms.mode == Mode.SHADOW:
        terms = STAND_IN
    if state != State.CONTROL:
        return terms._replace(mode=Mode.OBSERVE)
    # A rehearsal in the sandbox must show the partner a 907.
    on_miss = OnMiss.REJECT if environment == Environment.SANDBOX else terms.on_miss
    return terms._replace(mode=Mode.ENFORCE, on_miss=on_miss)


def _without_control(terms: Terms | None) -> Terms | None:
    return terms._replace(mode=Mode.OBSERVE) if terms and terms.mode == Mode.ENFORCE else terms


rulebook = ConfigCache("rules", Rulebook.load)
