"""Starting and ending ops' overrides.

An override commits first, which is all it takes for every worker to stop control. The dimensions it
concerns are reviewed straight afterwards, and by the next evaluation should that fail.
"""

import time
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from l2b.counting import slots
from l2b.counting.moving import ensure_dimension
from l2b.evaluation import apply_changes
from l2b.models.overrides import Kind, Override, OverrideQuerySet
from l2b.policy import State
from ratelimits.models import Account

NOTICE_FIRST = "Clients are warned before control resumes, unless it is forced."


@transaction.atomic
def start(override: Override) -> Override:
    """Check an unsaved override and put it into force. Raises `ValidationError`."""
    override.full_clean(exclude=["created_by"])
    override.save()
    if override.kind == Kind.FORCE and override.account:
        account, carrier, action = override.account, override.carrier, override.action
        ensure_dimension(account.pk, carrier, action, slots.latest_complete(time.time()))
        _expire(forces(account, carrier, action).exclude(pk=override.pk))
    elif override.kind == Kind.CONTROL_OFF:
        _expire(switches().exclude(pk=override.pk))
    transaction.on_commit(lambda: apply_changes.adopt_overrides([override], time.time()))
    return override


@transaction.atomic
def end(*overrides: Override) -> int:
    """End these now. Returns how many were still in force."""
    ended = _expire(Override.objects.in_force().filter(pk__in=[override.pk for override in overrides]))
    transaction.on_commit(lambda: apply_changes.settle_lapsed(time.time()))
    return ended


def force_state(
    account: Account, carrier: str, action: str, state: str, until: datetime, reason: str, by: Any = None
) -> Override:
    """Hold a dimension in a state, in place of any earlier force. It needs neither a rule nor traffic."""
    dimension = {"account": account, "carrier": carrier, "action": action}
    return start(
        Override(kind=Kind.FORCE, state=state, expires_at=until, reason=reason, created_by=by, **dimension)
    )


def forces(account: Account, carrier: str = "", action: str = "") -> OverrideQuerySet:
    """The account's forced states. An empty carrier or action stands for any."""
    named = {name: value for name, value in {"carrier": carrier, "action": action}.items() if value}
    return Override.objects.in_force().filter(kind=Kind.FORCE, account=account, **named)


def warnings_about(override: Override) -> list[str]:
    """Name each forced CONTROL that an exemption or the switch only puts off."""
    if override.kind not in (Kind.EXEMPT, Kind.CONTROL_OFF):
        return []
    covered = {part: value for part in ("account", "carrier", "action") if (value := getattr(override, part))}
    later = Override.objects.in_force(override.expires_at).select_related("account__client")
    return [
        f"{force.whom} is forced into CONTROL for longer, and will be blocked again as soon as this ends."
        for force in later.filter(kind=Kind.FORCE, state=State.CONTROL, **covered)
    ]


def switch_off(until: datetime, reason: str, by: Any = None) -> Override:
    """Stop all control. If it is off already, this expiry replaces the earlier one."""
    return start(Override(kind=Kind.CONTROL_OFF, expires_at=until, reason=reason, created_by=by))


def switch_on() -> bool:
    """Returns whether control was off."""
    return bool(end(*switches()))


def switches() -> OverrideQuerySet:
    return Override.objects.in_force().filter(kind=Kind.CONTROL_OFF)


def _expire(overrides: Iterable[Override]) -> int:
    ending = list(overrides)
    for override in ending:
        override.expires_at = timezone.now()
        # One at a time, so that the audit log sees each.
        override.save(update_fields=["expires_at"])
    return len(ending)
