"""References that an upstream may take for one: in any case, escaped, with leading zeros or a `;tail`.

Otherwise a partner could make several bookings of one order, or cancel it unseen.
"""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from django.db.models import Q

from l2b.expressions import Expression
from l2b.formats.documents import as_text
from l2b.models.bookings import REFERENCE_LENGTH


def first(expression: Expression, readings: Iterable[Any]) -> str:
    return next(iter(every(expression, readings)), "")


def every(expression: Expression, readings: Iterable[Any]) -> list[str]:
    values = (value for reading in readings for value in expression.candidates(reading))
    return list(dict.fromkeys(filter(None, map(_storable, values))))


def as_spelled_in(response: Any, reference: str) -> str:
    fields = response if isinstance(response, dict) else {}
    alike = [text for text in map(_storable, fields.values()) if stem(text) == stem(reference)]
    return alike[0] if alike and reference not in alike else reference


def stem(reference: str) -> str:
    return _storable(unquote(reference)).partition(";")[0].lstrip("+0").lower() or reference


def like(reference: str) -> Q:
    """No index serves it, so narrow the rows first."""
    spellings = (
        each if each.isalnum() else f"({re.escape(each)}|%{ord(each):02x})" for each in stem(reference)
    )
    return Q(reference__iregex=rf"^([+0]|%2b)*{''.join(spellings)}(;.*)?$")


def _storable(value: Any) -> str:
    # PostgreSQL cannot hold a NUL.
    return as_text(value).replace("\0", "")[:REFERENCE_LENGTH]
