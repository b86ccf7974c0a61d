import re
from collections.abc import Collection
from decimal import Decimal

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from l2b.policy import State

CODE_LENGTH = 8
CODE = re.compile(r"\A[A-Z0-9]{2,8}\Z")
MOST_CARRIERS = 5000  # past this, no code joins the table by itself
LONGEST_CONTRACT_DAYS = 31
WARNING_PERCENT, BREACH_PERCENT = 80, 100
# The test supplier's. The sandbox knows them without a row, which would start live calls being measured.
SANDBOX_CARRIERS = {"VJ": "VietJet Air", "5J": "Cebu Pacific", "AK": "AirAsia"}


def normalise_code(code: str) -> str:
    return code.strip().upper()


validate_code = RegexValidator(CODE.pattern, "Use 2 to 8 letters and digits, such as VJ or 5J.")


class Carrier(models.Model):
    code = models.CharField(max_length=CODE_LENGTH, unique=True, validators=[validate_code])
    name = models.CharField(max_length=200, blank=True)
    contract_limit = models.DecimalField(
        max_digits=10,
        decimal_places=2,
        null=True,
        blank=True,
        validators=[MinValueValidator(Decimal("0.01"))],
        help_text="Live requests per order that the airline allows all your clients together.",
    )
    contract_days = models.PositiveSmallIntegerField(
        default=30,
        db_default=30,
        validators=[MinValueValidator(1), MaxValueValidator(LONGEST_CONTRACT_DAYS)],
        help_text="The UTC days over which the airline measures that, today included.",
    )

    class Meta:
        ordering = ["code"]

    def __str__(self) -> str:
        return self.code

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        self.code = normalise_code(self.code)
        super().clean_fields(exclude)


class CarrierRatio(models.Model):
    """The seller as an airline sees it: all live clients together, as of the latest evaluation."""

    carrier = models.OneToOneField(Carrier, models.CASCADE, primary_key=True, related_name="ratio")
    requests = models.PositiveBigIntegerField(default=0)
    paid_orders = models.PositiveBigIntegerField(default=0)
    announced_percent = models.PositiveSmallIntegerField(default=0)

    class Meta:
        default_permissions = ["view"]

    def __str__(self) -> str:
        return str(self.carrier)

    @property
    def ratio(self) -> Decimal:
        return Decimal(self.requests) / max(self.paid_orders, 1)

    @property
    def allowed_requests(self) -> Decimal | None:
        """With no order yet, one order's worth."""
        limit = self.carrier.contract_limit
        return None if limit is None else limit * max(self.paid_orders, 1)

    @property
    def usage_percent(self) -> Decimal | None:
        return self.requests * 100 / allowed if (allowed := self.allowed_requests) else None

    @property
    def tone(self) -> str:
        if self.reaches(BREACH_PERCENT):
            return State.CONTROL
        return State.WARNING if self.reaches(WARNING_PERCENT) else State.NORMAL

    def reaches(self, percent: int) -> bool:
        return (allowed := self.allowed_requests) is not None and self.requests * 100 >= percent * allowed
