"""Actions' names. The policy's are only the usual ones."""

import re
from typing import Any

from django.core.validators import RegexValidator
from django.db import models

NAME = re.compile(r"\A[A-Z][A-Z0-9_]{0,63}\Z")

validate_action = RegexValidator(
    NAME, "Use up to 64 capital letters, digits and underscores, such as GET_SEAT."
)


class ActionField(models.CharField):
    default_validators = [validate_action]

    def __init__(self, **options: Any) -> None:
        options.setdefault("max_length", 64)
        super().__init__(**options)

    def to_python(self, value: Any) -> Any:
        return value.strip().upper() if isinstance(value, str) else super().to_python(value)
