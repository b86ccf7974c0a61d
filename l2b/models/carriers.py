import re
from collections.abc import Collection
from datetime import date, timedelta
from decimal import Decimal

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from l2b.models.actions import ActionField
from l2b.policy import Action
from l2b.policy.contracts import ContractStanding

CODE_LENGTH = 8
CODE = re.compile(r"\A[A-Z0-9]{2,8}\Z")
MOST_CARRIERS = 5000  # past this, no code joins the table by itself
LONGEST_CONTRACT_DAYS = 31
# The test supplier's. The sandbox knows them without a row, which would start live calls being measured.
SANDBOX_CARRIERS = {"VJ": "VietJet Air", "5J": "Cebu Pacific", "AK": "AirAsia"}


def normalise_code(code: str) -> str:
    return code.strip().upper()


validate_code = RegexValidator(CODE.pattern, "Use 2 to 8 letters and digits, such as VJ or 5J.")
validate_currency = RegexValidator(r"\A[A-Z]{3}\Z", "Use three letters, such as USD.")


class Carrier(models.Model):
    class Period(models.TextChoices):
        ROLLING = "rolling", "rolling: the last contract days"
        MONTH = "month", "month: the UTC calendar month"

    class Mode(models.TextChoices):
        OBSERVE = "observe", "observe: measure it, and tell ops"
        ENFORCE = "enforce", "enforce: also shed searches to stay inside it"

    code = models.CharField(max_length=CODE_LENGTH, unique=True, validators=[validate_code])
    name = models.CharField(max_length=200, blank=True)
    contract_limit = models.DecimalField(
        max_digits=10,
        decimal_places=2,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal("0.01"))],
        help_text="Looks per paid order that the airline allows all your clients together.",
    )
    contract_base_orders = models.PositiveIntegerField(
        default=0, db_default=0, help_text="Added to the paid orders."
    )
    contract_period = models.CharField(
        max_length=8, choices=Period, default=Period.ROLLING, db_default=Period.ROLLING
    )
    contract_days = models.PositiveSmallIntegerField(
        default=30,
        db_default=30,
        validators=[MinValueValidator(1), MaxValueValidator(LONGEST_CONTRACT_DAYS)],
        help_text="The UTC days of a rolling period, today included.",
    )
    contract_actions = ArrayField(
        ActionField(),
        default=list,
        db_default=[],
        blank=True,
        help_text="Those that the airline counts. Empty for all.",
    )
    contract_price = models.DecimalField(
        max_digits=12,
        decimal_places=6,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal(0))],
        help_text="The fee for each look beyond the limit.",
    )
    contract_currency = models.CharField(
        max_length=3, default="USD", db_default="USD", validators=[validate_currency]
    )
    contract_mode = models.CharField(
        max_length=8, choices=Mode, default=Mode.OBSERVE, db_default=Mode.OBSERVE
    )

    class Meta:
        ordering = ["code"]

    def __str__(self) -> str:
        return self.code

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        self.code = normalise_code(self.code)
        self.contract_currency = self.contract_currency.strip().upper()
        self.contract_actions = [action.strip().upper() for action in self.contract_actions]
        super().clean_fields(exclude)

    def clean(self) -> None:
        if self.contract_mode != self.Mode.ENFORCE:
            return
        if self.contract_limit is None:
            raise ValidationError({"contract_mode": "There is nothing to enforce without a contract_limit."})
        if not self.counts(Action.SEARCH):
            raise ValidationError(
                {"contract_actions": "Only searches are shed, so enforce needs SEARCH here."}
            )

    @property
    def is_monthly(self) -> bool:
        return self.contract_period == self.Period.MONTH

    def standing(self, looks: int, orders: int) -> ContractStanding:
        return ContractStanding(
            looks, orders, self.contract_limit, self.contract_base_orders, self.contract_price
        )

    def counts(self, action: str) -> bool:
        return not self.contract_actions or action in self.contract_actions

    def first_day(self, today: date) -> date:
        return today.replace(day=1) if self.is_monthly else today - timedelta(self.contract_days - 1)


class CarrierRatio(models.Model):
    """The seller as an airline sees it: all live clients together, as of the latest evaluation."""

    carrier = models.OneToOneField(Carrier, models.CASCADE, primary_key=True, related_name="ratio")
    requests = models.PositiveBigIntegerField("looks", default=0)
    paid_orders = models.PositiveBigIntegerField(default=0)
    forecast_requests = models.PositiveBigIntegerField(default=0, db_default=0)
    forecast_orders = models.PositiveBigIntegerField(default=0, db_default=0)
    announced_percent = models.PositiveSmallIntegerField(default=0)
    is_beyond_control = models.BooleanField(
        default=False, db_default=False, help_text="Ops have been told so."
    )
    shared_for = models.BigIntegerField(
        default=0, db_default=0, help_text="The last slot whose room was shared."
    )

    class Meta:
        default_permissions = ["view"]

    def __str__(self) -> str:
        return str(self.carrier)

    @property
    def standing(self) -> ContractStanding:
        return self.carrier.standing(self.requests, self.paid_orders)

    @property
    def is_lost(self) -> bool:
        """It is over, and shedding cannot hold it."""
        return self.is_beyond_control and self.standing.excess > 0

    @property
    def forecast(self) -> ContractStanding:
        return self.carrier.standing(self.forecast_requests, self.forecast_orders)
