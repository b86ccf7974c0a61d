"""A call that orders, pays or cancels, as the ledger hears of it."""

import logging
import time
import uuid
from dataclasses import dataclass
from functools import partial

from l2b.bookings import events
from l2b.bookings.events import BookingEvent, Kind
from l2b.gate.carriers import well_formed
from l2b.gate.claims import Claim
from l2b.gate.needs import Database, Steps
from l2b.gate.values import Admitted, Call, Ending, Facts, Hold, Sale

logger = logging.getLogger("l2b.ledger")


def note_payment(call: Call, admitted: Admitted, held: list[Hold]) -> Steps[None]:
    """Before the call goes on, so that a payment whose answer is lost is not forgotten."""
    account_id, facts = call.caller.account_id, admitted.facts
    named = named_carrier(facts)
    if call.endpoint.cancellation:
        held.append(Cancellation(account_id))
    if call.endpoint.booking:
        # Under its claim's id, so that ops can settle both at once.
        attempt_id = (
            next((hold.record.attempt_id for hold in held if isinstance(hold, Claim)), None) or uuid.uuid4()
        )
        due = call.started + call.endpoint.answer_seconds
        event = BookingEvent(
            Kind.ATTEMPTED,
            account_id,
            facts.reference,
            admitted.subject.carrier,
            call.started,
            str(attempt_id),
            due,
        )
        held.append(Attempt(event, (yield Database(partial(events.report, event))), named))
    if call.endpoint.order:
        held.append(Order(account_id, admitted.subject.carrier or named))


@dataclass(slots=True)
class Order:
    account_id: int
    carrier: str

    def release(self, ending: Ending) -> Steps[None]:
        if ending.succeeded and (sale := ending.sale).ordered:
            kind = Kind.ORDERED_ADD_ON if sale.is_add_on else Kind.ORDERED
            carrier = sale.carrier or self.carrier
            event = BookingEvent(
                kind, self.account_id, sale.ordered, carrier, time.time(), travellers=sale.travellers
            )
            yield Database(partial(events.report, event))


@dataclass(slots=True)
class Attempt:
    start: BookingEvent
    is_waiting: bool  # for PostgreSQL, so its end must wait behind it
    unknown_carrier: str  # which the request names

    def release(self, ending: Ending) -> Steps[None]:
        sale = ending.sale
        kind = outcome_of(sale, ending.succeeded, self.start.reference)
        if kind is Kind.LOST and not sale.is_inconclusive:
            logger.error("A payment succeeded, but its route's `booking` expression found no reference.")
        # Until a payment succeeds, its attempts find one another by what their requests said.
        reference = sale.paid if kind is Kind.BOOKED else self.start.reference or sale.paid
        carrier = paid_carrier(ending, self.start.carrier, self.unknown_carrier)
        end = self.start._replace(kind=kind, reference=reference, carrier=carrier, at=time.time())
        yield Database(partial(events.report, end, after_backlog=self.is_waiting))


def named_carrier(facts: Facts) -> str:
    """The one that the request names, where that is not in the table."""
    return next(filter(None, map(well_formed, facts.unknown_carriers)), "")


def paid_carrier(ending: Ending, followed: str, named: str) -> str:
    found = ending.findings.carrier if ending.findings else ""
    return found or followed or ending.sale.carrier or named


def outcome_of(sale: Sale, succeeded: bool, asked_for: str) -> Kind:
    if sale.is_inconclusive:
        return Kind.LOST
    if succeeded and sale.is_booking:
        return Kind.BOOKED if sale.paid else Kind.LOST
    return Kind.ALREADY_BOOKED if sale.was_booked_before and (asked_for or sale.paid) else Kind.DECLINED


@dataclass(slots=True)
class Cancellation:
    account_id: int

    def release(self, ending: Ending) -> Steps[None]:
        sale = ending.sale
        if not ending.succeeded or sale.cancelled is None:
            return
        if not sale.cancelled:
            logger.error("A cancellation succeeded, but its route's expression found no reference.")
        for reference in sale.cancelled:
            event = BookingEvent(
                Kind.CANCELLED, self.account_id, reference, "", time.time(), travellers=sale.travellers
            )
            yield Database(partial(events.report, event))
