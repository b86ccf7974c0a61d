from collections.abc import Collection

from django.core.validators import RegexValidator
from django.db import models

CODE_LENGTH = 8


def normalise_code(code: str) -> str:
    return code.strip().upper()


validate_code = RegexValidator(r"\A[A-Z0-9]{2,8}\Z", "Use 2 to 8 letters and digits, such as VJ or 5J.")


class Carrier(models.Model):
    code = models.CharField(max_length=CODE_LENGTH, unique=True, validators=[validate_code])
    name = models.CharField(max_length=200, blank=True)

    class Meta:
        ordering = ["code"]

    def __str__(self) -> str:
        return self.code

    def clean_fields(self, exclude: Collection[str] | None = None) -> None:
        self.code = normalise_code(self.code)
        super().clean_fields(exclude)
