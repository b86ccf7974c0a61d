from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple, Self

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils import timezone

from l2b.models.actions import ActionField
from l2b.models.carriers import CODE_LENGTH, SANDBOX_CARRIERS, Carrier, normalise_code
from l2b.models.choices import STATES
from ratelimits.models import Account, Environment
from ratelimits.models.plans import AT_LEAST_ONE


class Kind(models.TextChoices):
    EXEMPT = "exempt", "Exempt from control"
    GRANT_ORDERS = "grant_orders", "Grant orders"
    GRANT_SEARCHES = "grant_searches", "Grant searches"
    FORCE = "force", "Force a state"
    FREEZE = "freeze", "Freeze escalation"
    CONTROL_OFF = "control_off", "Switch all control off"


class Shape(NamedTuple):
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()


PARTS = ("account", "carrier", "action", "state", "amount")
SHAPES: dict[str, Shape] = {
    Kind.EXEMPT: Shape(("account",), ("carrier", "action")),
    Kind.GRANT_ORDERS: Shape(("account", "carrier", "amount")),
    Kind.GRANT_SEARCHES: Shape(("account", "amount")),
    Kind.FORCE: Shape(("account", "carrier", "action", "state")),
    Kind.FREEZE: Shape(optional=("carrier",)),
    Kind.CONTROL_OFF: Shape(),
}


class OverrideQuerySet(models.QuerySet["Override"]):
    def in_force(self, at: datetime | None = None) -> Self:
        return self.filter(is_settled=False, expires_at__gt=at or timezone.now())

    def lapsed(self, at: datetime) -> Self:
        return self.filter(is_settled=False, expires_at__lte=at)


class Override(models.Model):
    """An exception that ops make for a while. Start and end these through `l2b.overrides`."""

    Kind = Kind

    kind = models.CharField(max_length=16, choices=Kind)
    account = models.ForeignKey(Account, models.CASCADE, null=True, blank=True, related_name="overrides")
    carrier = models.CharField(max_length=CODE_LENGTH, blank=True)
    action = ActionField(blank=True)
    state = models.CharField(max_length=8, choices=STATES, blank=True)
    amount = models.PositiveIntegerField(null=True, blank=True, validators=AT_LEAST_ONE)
    reason = models.CharField(max_length=500, help_text="For ops. Partners never see it.")
    expires_at = models.DateTimeField(help_text="Ending an override early brings this forward.")
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, editable=False, related_name="+"
    )
    # Set once it has expired and the dimensions it held have been let go.
    is_settled = models.BooleanField(default=False, editable=False)

    objects = OverrideQuerySet.as_manager()

    class Meta:
        ordering = ["-expires_at"]
        indexes = [models.Index("expires_at", condition=Q(is_settled=False), name="l2b_open_overrides")]

    def __str__(self) -> str:
        return f"{self.what}: {self.whom}"

    @property
    def what(self) -> str:
        if self.kind == Kind.FORCE:
            return f"Force {self.state}"
        if self.amount:
            return f"Grant {self.amount:,} {'orders' if self.kind == Kind.GRANT_ORDERS else 'searches'}"
        return self.get_kind_display()

    @property
    def whom(self) -> str:
        return " ".join(str(part) for part in (self.account, self.carrier, self.action) if part) or "everyone"

    @property
    def is_in_force(self) -> bool:
        return not self.is_settled and self.expires_at > timezone.now()

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        self.carrier = normalise_code(self.carrier)
        super().clean_fields(exclude)

    def clean(self) -> None:
        problems = {}
        is_sandbox = self.account is not None and self.account.environment == Environment.SANDBOX
        needs_row = self.carrier and not (is_sandbox and self.carrier in SANDBOX_CARRIERS)
        if needs_row and not Carrier.objects.filter(code=self.carrier).exists():
            problems["carrier"] = f"There is no carrier {self.carrier}."
        if self._state.adding and self.expires_at and self.expires_at <= timezone.now():
            problems["expires_at"] = "It must be in the future."
        if (shape := SHAPES.get(self.kind)) is not None:
            for part in PARTS:
                if part in shape.required and not getattr(self, part):
                    problems[part] = f"“{self.get_kind_display()}” needs the {part}."
                elif part not in shape.required + shape.optional and getattr(self, part):
                    problems[part] = f"“{self.get_kind_display()}” takes no {part}. Leave it empty."
        if problems:
            raise ValidationError(problems)
