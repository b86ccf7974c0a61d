"""One pass over the dimensions of some locked accounts: judge, store, then publish."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q

from l2b.evaluation import actions, decisions, records, signals, windows
from l2b.evaluation.decisions import Decision
from l2b.evaluation.records import Record
from l2b.evaluation.rules import Rulebook, Ruling
from l2b.models import AppliedTerms, Dimension, Snapshot
from l2b.models.dimensions import Evaluated, Reason
from l2b.models.overrides import Kind
from l2b.policy import (
    Measure,
    Mode,
    Standing,
    State,
    Terms,
    adopt_mode,
    advance,
    advance_frozen,
    relieve,
    resume,
)
from l2b.policy.terms import WINDOW_HOURS
from ratelimits.core import bulk
from ratelimits.core.clock import as_datetime
from ratelimits.core.redis import RedisUnavailable, Store, background_redis
from ratelimits.models import Account

logger = logging.getLogger("l2b.evaluation")

FINDINGS = [field.attname for field in Evaluated._meta.fields]
LONGEST_WINDOW = timedelta(hours=max(WINDOW_HOURS))
HOURS_WITHOUT_A_RULE = 24
SECOND = timedelta(seconds=1)
CONTROLLED = State.CONTROL, Mode.ENFORCE

REPRIEVE_STARTED: dict[str, Reason] = {Kind.EXEMPT: Reason.EXEMPTED, Kind.CONTROL_OFF: Reason.CONTROL_OFF}
REPRIEVE_ENDED: dict[str, Reason] = {Kind.EXEMPT: Reason.EXEMPTION_ENDED, Kind.CONTROL_OFF: Reason.CONTROL_ON}


class Step(NamedTuple):
    """What a review did to one dimension, which already holds the outcome."""

    dimension: Record
    previous_state: str
    previous_mode: str | None  # None where no rule applied
    mode: str | None
    reason: Reason

    @property
    def warns_afresh(self) -> bool:
        """When enforcement starts the client is told, even one whose state stays as it was."""
        starts = self.mode == Mode.ENFORCE != self.previous_mode and self.reason != Reason.EVALUATION
        return starts and self.dimension.state != State.NORMAL

    @property
    def is_transition(self) -> bool:
        return self.dimension.state != self.previous_state or self.warns_afresh


class Review:
    def __init__(
        self, accounts: Mapping[int, Account], rules: Rulebook, now: float, redis: Store = background_redis
    ) -> None:
        self._redis = redis
        self.accounts = accounts
        self.rules = rules
        self.now = as_datetime(now)
        self.steps: list[Step] = []
        may_be_active = (
            ~Q(state=State.NORMAL)
            | Q(override=Kind.FORCE)
            | Q(requests__gt=0)
            | Q(last_slot__gt=self.now - LONGEST_WINDOW)
        )
        self.dimensions = records.load(
            Dimension.objects.filter(may_be_active, bulk.among("account", accounts))
        )
        used = AppliedTerms.objects.filter(pk__in={dimension.terms_id or 0 for dimension in self.dimensions})
        self._terms: dict[int | None, Terms] = {applied.pk: applied.values for applied in used}
        self._new_terms: dict[int, Terms] = {}

    def evaluate(self, slot: datetime) -> None:
        due = [
            (dimension, ruling)
            for dimension, ruling in self._rulings()
            if dimension.window_end is None or dimension.window_end < slot
            if not _is_at_rest(dimension, ruling, slot)
        ]
        totals = _totals(due, slot)
        for dimension, ruling in due:
            self._step(dimension, ruling, totals[dimension.pk], slot, may_advance=True)
        self._store()

    def adopt_changes(self) -> None:
        """Act now on the dimensions whose mode, forced state or granted orders ops have changed."""
        due = [(dimension, ruling) for dimension, ruling in self._rulings() if self._lags(dimension, ruling)]
        now = self.now.replace(microsecond=0)
        totals = _totals(due, now)
        for dimension, ruling in due:
            # Receivers order events by the window's end, so it must always rise.
            end = max(now, dimension.window_end + SECOND) if dimension.window_end else now
            self._step(dimension, ruling, totals[dimension.pk], end, may_advance=False)
        if self.steps:
            self._store()

    def effects(self) -> list[str]:
        never_controlled = actions.never_controlled() if self.steps else set()
        stopped = sum(
            (step.previous_state, step.previous_mode) == CONTROLLED != (step.dimension.state, step.mode)
            and step.dimension.action not in never_controlled
            for step in self.steps
        )
        warned = sum(step.warns_afresh for step in self.steps)
        effects = {
            f"Control stops within 2 seconds for {stopped} dimension(s).": stopped,
            f"{warned} dimension(s) start again from WARNING, so clients get notice before control.": warned,
        }
        return [effect for effect, dimensions in effects.items() if dimensions]

    def terms_used(self, dimension: Record) -> Terms | None:
        return self._terms.get(dimension.terms_id)

    def _rulings(self) -> Iterator[tuple[Record, Ruling]]:
        now = self.now.timestamp()
        for dimension in self.dimensions:
            account = self.accounts[dimension.account_id]
            scope = account.environment, account.client_id, dimension.carrier, dimension.action
            yield dimension, self.rules.ruling(*scope, now)

    def _lags(self, dimension: Record, ruling: Ruling) -> bool:
        forced_state = dimension.state if dimension.override == Kind.FORCE else ""
        if (forced_state, dimension.granted_orders) != (ruling.forced_state, ruling.granted_orders):
            return True
        adopted = _mode(self.terms_used(dimension)), dimension.override
        return dimension.state != State.NORMAL and adopted != (_mode(ruling.terms), ruling.override)

    def _step(
        self, dimension: Record, ruling: Ruling, totals: tuple[int, int], end: datetime, may_advance: bool
    ) -> None:
        before, previous_mode, mode = (
            dimension.standing,
            _mode(self.terms_used(dimension)),
            _mode(ruling.terms),
        )
        requests, orders = totals[0], totals[1] + ruling.granted_orders
        measure = Measure(requests, orders, ruling.terms) if ruling.terms else None
        standing, reason = before, Reason.EVALUATION
        if ruling.forced_state:
            standing, reason = Standing(ruling.forced_state), Reason.FORCED
        elif dimension.override == Kind.FORCE:
            standing, reason = resume(measure), Reason.FORCE_ENDED
        elif mode != previous_mode and before.state != State.NORMAL:
            standing, reason = adopt_mode(before, mode), _why_mode_changed(dimension, ruling)
        elif measure and ruling.granted_orders > dimension.granted_orders and before.state != State.NORMAL:
            standing, reason = relieve(before, measure), Reason.ORDERS_GRANTED
        elif measure and may_advance:
            standing = advance_frozen(before, measure) if ruling.is_frozen else advance(before, measure)
        dimension.state, dimension.rising, dimension.falling = standing
        dimension.requests, dimension.paid_orders = requests, orders
        dimension.override, dimension.granted_orders = ruling.override, ruling.granted_orders
        dimension.window_end, dimension.evaluated_at = end, self.now
        self._note_terms(dimension, measure)
        self.steps.append(Step(dimension, before.state, previous_mode, mode, reason))

    def _note_terms(self, dimension: Record, measure: Measure | None) -> None:
        dimension.usage_percent = float(measure.usage_percent) if measure else None
        dimension.terms_id = AppliedTerms.id_of(measure.terms) if measure else None
        if measure and dimension.terms_id and dimension.terms_id not in self._terms:
            self._terms[dimension.terms_id] = self._new_terms[dimension.terms_id] = measure.terms

    def _store(self) -> None:
        AppliedTerms.objects.bulk_create(
            [AppliedTerms(id=pk, **terms._asdict()) for pk, terms in sorted(self._new_terms.items())],
            ignore_conflicts=True,
        )
        rows, snapshots = [], []
        for step in self.steps:
            dimension = step.dimension
            findings = {name: getattr(dimension, name) for name in FINDINGS}
            if _needs_snapshot(step):
                dimension.last_snapshot = dimension.window_end
                previous_state = step.previous_state if step.is_transition else ""
                snapshots.append(
                    findings
                    | {"dimension_id": dimension.pk, "previous_state": previous_state, "reason": step.reason}
                )
            rows.append(findings | {"id": dimension.pk, "last_snapshot": dimension.last_snapshot})
        bulk.update(Dimension, rows)
        bulk.insert(Snapshot, snapshots)
        signals.reviewed.send(Review, review=self)
        # Taken under the lock, so versions are in the order of the commits.
        version = time.time_ns() // 1000
        transaction.on_commit(lambda: self._publish(version))

    def _publish(self, version: int) -> None:
        by_account: defaultdict[int, list[tuple[str, str, Decision]]] = defaultdict(list)
        for dimension in self.dimensions:
            own = by_account[dimension.account_id]
            if (terms := self.terms_used(dimension)) and dimension.evaluated_at:
                measure = Measure(dimension.requests, dimension.paid_orders, terms)
                decision = Decision.of(dimension.state, measure, dimension.evaluated_at.timestamp())
                own.append((dimension.carrier, dimension.action, decision))
        try:
            self._redis.exchange([decisions.publish(pk, version, own) for pk, own in by_account.items()])
        except RedisUnavailable as error:
            logger.error("Decisions were stored, and will be published by the next evaluation: %s", error)


def _mode(terms: Terms | None) -> str | None:
    return terms.mode if terms else None


def _hours(terms: Terms | None) -> int:
    return terms.window_hours if terms else HOURS_WITHOUT_A_RULE


def _totals(due: list[tuple[Record, Ruling]], end: datetime) -> dict[int, tuple[int, int]]:
    return windows.totals({dimension: _hours(ruling.terms) for dimension, ruling in due}, end)


def _why_mode_changed(dimension: Record, ruling: Ruling) -> Reason:
    if _mode(ruling.terms) == Mode.ENFORCE:
        return REPRIEVE_ENDED.get(dimension.override, Reason.RULE_CHANGED)
    return REPRIEVE_STARTED.get(ruling.override, Reason.RULE_CHANGED)


def _is_at_rest(dimension: Record, ruling: Ruling, slot: datetime) -> bool:
    if (
        dimension.requests
        or dimension.state != State.NORMAL
        or Kind.FORCE in (dimension.override, ruling.override)
    ):
        return False
    return dimension.last_slot <= slot - timedelta(hours=_hours(ruling.terms))


def _needs_snapshot(step: Step) -> bool:
    dimension = step.dimension
    if step.is_transition or dimension.state != State.NORMAL:
        return True
    return step.mode is not None and _hour(dimension.last_snapshot) != _hour(dimension.window_end)


def _hour(moment: datetime | None) -> float | None:
    return moment.timestamp() // 3600 if moment else None
