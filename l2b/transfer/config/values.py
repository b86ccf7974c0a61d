"""From a value as a person typed it to the one that a model's field holds."""

import math
import os
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db import models

NUMBER_FIELDS = (models.IntegerField, models.FloatField, models.DecimalField)


def convert(field: "models.Field[Any, Any]", value: Any) -> Any:
    """Checks the value's kind. The field's own validators run later."""
    if field.null and value == "":
        return None
    if isinstance(field, models.BooleanField):
        if str(value).strip().lower() not in ("true", "false"):
            raise ValidationError("Write true or false.")
        return str(value).strip().lower() == "true"
    if isinstance(field, NUMBER_FIELDS):
        return _number(field, value)
    if isinstance(field, ArrayField):
        if not isinstance(value, list):
            raise ValidationError('Write a list, such as ["a", "b"].')
        return [convert(field.base_field, item) for item in value]
    if isinstance(field, models.JSONField):
        return value
    return _choice(field, text(value))


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValidationError("Write text, in quotes.")
    if "\0" in value:
        raise ValidationError("Text cannot hold a NUL character.")
    return value.strip()


def from_environment(value: Any) -> Any:
    """Replace each "env:NAME" in a secret."""
    if isinstance(value, dict):
        return {name: from_environment(item) for name, item in value.items()}
    if isinstance(value, str) and value.startswith("env:"):
        name = value.removeprefix("env:")
        if not os.environ.get(name):
            raise ValidationError(f"The environment variable {name} is not set.")
        return os.environ[name]
    return value


def suggestion(typed: str, known: Iterable[str]) -> str:
    close = get_close_matches(typed.lower(), list(known), n=1)
    return f" Did you mean “{close[0]}”?" if close else ""


def _number(field: "models.Field[Any, Any]", value: Any) -> Any:
    if type(value) not in (int, float, str):
        raise ValidationError("Write a number.")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    number = field.to_python(str(value))
    if isinstance(number, float) and not math.isfinite(number):
        raise ValidationError("Write a finite number.")
    return number


def _choice(field: "models.Field[Any, Any]", typed: str) -> str:
    if not (field.choices and typed):
        return typed
    choices = {str(choice).lower(): str(choice) for choice, _ in field.flatchoices}
    if typed.lower() not in choices:
        raise ValidationError(f"“{typed}” is not one of {', '.join(choices.values())}.")
    return choices[typed.lower()]
