"""One pass over the dimensions of some locked accounts: judge, store, then publish."""

import logging
import time
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q

from l2b import decisions, signals, slots
from l2b.decisions import Decision
from l2b.evaluation import windows
from l2b.models import AppliedTerms, Dimension, Snapshot
from l2b.models.dimensions import Evaluated, Reason
from l2b.policy import Action, Measure, Mode, Standing, State, Terms, adopt_mode, advance
from l2b.policy.terms import WINDOW_HOURS
from l2b.rulebook import Rulebook
from ratelimits import bulk
from ratelimits.models import Account
from ratelimits.store import RedisUnavailable, patient

logger = logging.getLogger("l2b.evaluation")

FINDINGS = [field.attname for field in Evaluated._meta.fields]
LONGEST_WINDOW = timedelta(hours=max(WINDOW_HOURS))
HOURS_WITHOUT_A_RULE = 24
SECOND = timedelta(seconds=1)


class Step(NamedTuple):
    """What a review did to one dimension, which already holds the outcome."""

    dimension: Dimension
    previous_state: str
    previous_mode: str | None  # None where no rule applied
    mode: str | None
    reason: Reason

    @property
    def is_transition(self) -> bool:
        # A rule that starts to enforce warns afresh, even a client who was in WARNING already.
        warns_afresh = self.reason == Reason.RULE_CHANGED and self.mode == Mode.ENFORCE
        return self.dimension.state != self.previous_state or warns_afresh


class Review:
    def __init__(self, accounts: Mapping[int, Account], rules: Rulebook, now: float) -> None:
        self.accounts = accounts
        self.rules = rules
        self.now = slots.as_datetime(now)
        self.steps: list[Step] = []
        may_be_active = (
            ~Q(state=State.NORMAL) | Q(requests__gt=0) | Q(last_slot__gt=self.now - LONGEST_WINDOW)
        )
        self.dimensions = list(Dimension.objects.filter(may_be_active, account__in=list(accounts)))
        used = AppliedTerms.objects.filter(pk__in={dimension.terms_id or 0 for dimension in self.dimensions})
        self._terms: dict[int | None, Terms] = {applied.pk: applied.values for applied in used}
        self._new_terms: dict[int, Terms] = {}

    def evaluate(self, slot: datetime) -> None:
        due = {
            dimension: terms
            for dimension, terms in self._winning_terms().items()
            if dimension.window_end is None or dimension.window_end < slot
            if not _is_at_rest(dimension, terms, slot)
        }
        totals = windows.totals({dimension: _hours(terms) for dimension, terms in due.items()}, slot)
        for dimension, terms in due.items():
            self._step(dimension, terms, totals[dimension.pk], slot, may_advance=True)
        self._store()

    def adopt_modes(self) -> None:
        """Act now on dimensions in WARNING or CONTROL whose winning rule has changed its mode."""
        due = {
            dimension: terms
            for dimension, terms in self._winning_terms().items()
            if dimension.state != State.NORMAL and _mode(terms) != _mode(self.terms_used(dimension))
        }
        now = self.now.replace(microsecond=0)
        totals = windows.totals({dimension: _hours(terms) for dimension, terms in due.items()}, now)
        for dimension, terms in due.items():
            # Receivers order events by the window's end, so it must always rise.
            end = max(now, dimension.window_end + SECOND) if dimension.window_end else now
            self._step(dimension, terms, totals[dimension.pk], end, may_advance=False)
        if self.steps:
            self._store()

    def effects(self) -> list[str]:
        stopped = sum(
            step.previous_state == State.CONTROL
            and step.previous_mode == Mode.ENFORCE
            and step.dimension.action != Action.ORDER
            for step in self.steps
        )
        warned = sum(step.mode == Mode.ENFORCE for step in self.steps)
        effects = {
            f"Control stops within 2 seconds for {stopped} dimension(s).": stopped,
            f"{warned} dimension(s) start again from WARNING, so clients get notice before control.": warned,
        }
        return [effect for effect, dimensions in effects.items() if dimensions]

    def terms_used(self, dimension: Dimension) -> Terms | None:
        return self._terms.get(dimension.terms_id)

    def _winning_terms(self) -> dict[Dimension, Terms | None]:
        winners = {}
        for dimension in self.dimensions:
            account = self.accounts[dimension.account_id]
            winners[dimension] = self.rules.terms_for(
                account.environment, account.client_id, dimension.carrier, dimension.action
            )
        return winners

    def _step(
        self,
        dimension: Dimension,
        terms: Terms | None,
        totals: tuple[int, int],
        end: datetime,
        may_advance: bool,
    ) -> None:
        before, previous_mode, mode = dimension.standing, _mode(self.terms_used(dimension)), _mode(terms)
        measure = Measure(*totals, terms) if terms else None
        standing, reason = before, Reason.EVALUATION
        if mode != previous_mode and before.state != State.NORMAL:
            standing, reason = adopt_mode(before, mode), Reason.RULE_CHANGED
        elif measure and may_advance:
            standing = advance(before, measure)
        self._apply(dimension, standing, totals, measure, end)
        self.steps.append(Step(dimension, before.state, previous_mode, mode, reason))

    def _apply(
        self,
        dimension: Dimension,
        standing: Standing,
        totals: tuple[int, int],
        measure: Measure | None,
        end: datetime,
    ) -> None:
        dimension.state, dimension.rising, dimension.falling = standing
        dimension.requests, dimension.paid_orders = totals
        dimension.window_end, dimension.evaluated_at = end, self.now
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
            patient.exchange([decisions.publish(pk, version, own) for pk, own in by_account.items()])
        except RedisUnavailable as error:
            logger.error("Decisions were stored, and will be published by the next evaluation: %s", error)


def _mode(terms: Terms | None) -> str | None:
    return terms.mode if terms else None


def _hours(terms: Terms | None) -> int:
    return terms.window_hours if terms else HOURS_WITHOUT_A_RULE


def _is_at_rest(dimension: Dimension, terms: Terms | None, slot: datetime) -> bool:
    window_is_empty = dimension.requests == 0 and dimension.last_slot <= slot - timedelta(hours=_hours(terms))
    return dimension.state == State.NORMAL and window_is_empty


def _needs_snapshot(step: Step) -> bool:
    dimension = step.dimension
    if step.is_transition or dimension.state != State.NORMAL:
        return True
    return step.mode is not None and _hour(dimension.last_snapshot) != _hour(dimension.window_end)


def _hour(moment: datetime | None) -> float | None:
    return moment.timestamp() // 3600 if moment else None
