from collections.abc import Collection
from decimal import Decimal

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

CODE_LENGTH = 8
LONGEST_CONTRACT_DAYS = 31


def normalise_code(code: str) -> str:
    return code.strip().upper()


validate_code = RegexValidator(r"\A[A-Z0-9]{2,8}\Z", "Use 2 to 8 letters and digits, such as VJ or 5J.")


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
