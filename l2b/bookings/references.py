"""Booking references that an upstream may take for one: in any letter case, with leading zeros or a `;tail`.

Otherwise a partner could make several bookings of one order, or cancel it unseen.
"""

import re

from django.db.models import Q


def stem(reference: str) -> str:
    return reference.partition(";")[0].lstrip("+0").lower() or reference


def like(reference: str) -> Q:
    """No index serves it, so narrow the rows first."""
    return Q(reference__iregex=rf"^[+0]*{re.escape(stem(reference))}(;.*)?$")
