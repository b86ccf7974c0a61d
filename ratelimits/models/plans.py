import math
from collections.abc import Collection
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.db.models.functions import Lower

SANDBOX_PLAN = "sandbox"

AT_LEAST_ONE = [MinValueValidator(1)]
RATE_RANGE = [MinValueValidator(0.0001), MaxValueValidator(1_000_000)]
WINDOW_RANGE = [MinValueValidator(1), MaxValueValidator(90)]


class PlanMode(models.TextChoices):
    ENFORCE = "enforce"
    OBSERVE = "observe"


class Limits(NamedTuple):
    """A plan's numbers, after an account's overrides."""

    rate_per_second: float
    burst: int
    daily_quota: int
    search_window_days: int
    free_searches_per_day: int | None
    searches_per_booking: int | None
    net_cancellations: bool
    max_keys: int
    mode: str

    def search_allowance(self, bookings: int) -> int | None:
        if self.searches_per_booking is None:
            return None
        free = (self.free_searches_per_day or 0) * self.search_window_days
        return free + self.searches_per_booking * bookings

    def validate(self) -> None:
        if math.isnan(self.rate_per_second):
            raise ValidationError({"rate_per_second": "Enter a number."})
        if self.searches_per_booking is not None and not self.free_searches_per_day:
            raise ValidationError(
                {"free_searches_per_day": "A cap needs at least 1 free search a day, or nobody could start."}
            )


class PlanManager(models.Manager["Plan"]):
    def sandbox(self) -> "Plan":
        defaults = {"rate_per_second": 2, "burst": 5, "daily_quota": 2000}
        return self.get_or_create(name=SANDBOX_PLAN, defaults=defaults)[0]


class Plan(models.Model):
    name = models.CharField(max_length=64, unique=True)
    rate_per_second = models.FloatField(validators=RATE_RANGE, help_text="Per key. May be a fraction.")
    burst = models.PositiveIntegerField(validators=AT_LEAST_ONE, help_text="Calls a key may make at once.")
    daily_quota = models.PositiveIntegerField(validators=AT_LEAST_ONE, help_text="Per key and UTC day.")
    search_window_days = models.PositiveSmallIntegerField(default=7, validators=WINDOW_RANGE)
    free_searches_per_day = models.PositiveIntegerField(null=True, blank=True)
    searches_per_booking = models.PositiveIntegerField(
        null=True, blank=True, help_text="The cap. Leave it empty for no search allowance."
    )
    net_cancellations = models.BooleanField(
        default=True, help_text="Cancelled bookings stop counting, so paying and cancelling earns nothing."
    )
    max_keys = models.PositiveSmallIntegerField(default=3, validators=AT_LEAST_ONE)
    mode = models.CharField(
        max_length=8,
        choices=PlanMode,
        default=PlanMode.ENFORCE,
        help_text="Observe counts and reports, but refuses nothing.",
    )
    price_per_excess_search = models.DecimalField(
        max_digits=12,
        decimal_places=6,
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
        help_text="Statements charge this for each search beyond the month's allowance. Empty for no fee.",
    )
    currency = models.CharField(
        max_length=3,
        default="USD",
        validators=[RegexValidator(r"\A[A-Z]{3}\Z", "Use three capital letters, such as USD.")],
    )

    objects = PlanManager()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="l2b_plan_name_in_any_case")]

    def __str__(self) -> str:
        return self.name

    @property
    def limits(self) -> Limits:
        return Limits(*(getattr(self, name) for name in Limits._fields))

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        self.currency = self.currency.upper()
        super().clean_fields(exclude)

    def clean(self) -> None:
        if self.rate_per_second is not None:
            self.limits.validate()
