"""A call that pays for or cancels a booking, as the ledger hears of it."""

import logging
import time
import uuid
from dataclasses import dataclass
from functools import partial

from l2b.bookings import events
from l2b.bookings.events import BookingEvent, Kind
from l2b.gate.claims import Claim
from l2b.gate.needs import Database, Steps
from l2b.gate.values import Admitted, Call, Ending, Findings, Hold

logger = logging.getLogger("l2b.ledger")


def note_payment(call: Call, admitted: Admitted, held: list[Hold]) -> Steps[None]:
    """Before the call goes on, so that a payment whose answer is lost is not forgotten."""
    account_id, facts = call.caller.account_id, admitted.facts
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
        held.append(Attempt(event, (yield Database(partial(events.report, event)))))


@dataclass(slots=True)
class Attempt:
    start: BookingEvent
    is_waiting: bool  # for PostgreSQL, so its end must wait behind it

    def release(self, ending: Ending) -> Steps[None]:
        found = ending.findings or Findings(succeeded=False)
        # Until a payment succeeds, its attempts find one another by what their requests said.
        reference = self.start.reference or found.reference
        if found.is_inconclusive:
            kind = Kind.LOST
        elif found.succeeded and found.reference:
            kind, reference = Kind.BOOKED, found.reference
        elif found.succeeded:
            logger.error("A payment succeeded, but its route's `booking` expression found no reference.")
            kind = Kind.LOST
        else:
            kind = Kind.ALREADY_BOOKED if found.was_booked_before and reference else Kind.DECLINED
        carrier = found.carrier or self.start.carrier
        end = self.start._replace(kind=kind, reference=reference, carrier=carrier, at=time.time())
        yield Database(partial(events.report, end, after_backlog=self.is_waiting))


@dataclass(slots=True)
class Cancellation:
    account_id: int

    def release(self, ending: Ending) -> Steps[None]:
        if not (ending.findings and ending.findings.succeeded):
            return
        if reference := ending.findings.cancelled:
            event = BookingEvent(Kind.CANCELLED, self.account_id, reference, "", time.time())
            yield Database(partial(events.report, event))
        else:
            logger.error("A cancellation succeeded, but its route's expression found no reference.")
