"""Booking references that an upstream may take for one: in any letter case, with leading zeros or a `;tail`.

Otherwise a partner could make several bookings of one order, or cancel it unseen.
"""

import re
from collections.abc import Iterable
from typing import Any

from django.db.models import Q

from l2b.expressions import Expression
from l2b.formats.documents import as_text
from l2b.models.bookings import REFERENCE_LENGTH


def found_by(expression: Expression, readings: Iterable[Any]) -> str:
    values = (value for reading in readings for value in expression.candidates(reading))
    return next(filter(None, map(_storable, values)), "")


def as_spelled_in(response: Any, reference: str) -> str:
    fields = response if isinstance(response, dict) else {}
    alike = [text for text in map(_storable, fields.values()) if stem(text) == stem(reference)]
    return alike[0] if alike and reference not in alike else reference


def stem(reference: str) -> str:
    return reference.partition(";")[0].lstrip("+0").lower() or reference


def like(reference: str) -> Q:
    """No index serves it, so narrow the rows first."""
    return Q(reference__iregex=rf"^[+0]*{re.escape(stem(reference))}(;.*)?$")


def _storable(value: Any) -> str:
    # PostgreSQL cannot hold a NUL.
    return as_text(value).replace("\0", "")[:REFERENCE_LENGTH]
