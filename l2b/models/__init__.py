from l2b.models import audit, contracts, overrides, reports, reuse, totals  # noqa: F401
from l2b.models.bookings import Booking, BookingAttempt, Order
from l2b.models.carriers import Carrier
from l2b.models.counts import CountProgress, SlotCount, UnidentifiedCalls
from l2b.models.dimensions import Dimension, Snapshot
from l2b.models.rules import AppliedTerms, Rule

__all__ = [
    "AppliedTerms",
    "Booking",
    "BookingAttempt",
    "Carrier",
    "CountProgress",
    "Dimension",
    "Order",
    "Rule",
    "SlotCount",
    "Snapshot",
    "UnidentifiedCalls",
]
