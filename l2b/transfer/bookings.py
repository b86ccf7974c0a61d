"""Bookings, by the million: rows are checked as they are read, and go to the ledger in bulk."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from l2b.audit import entries
from l2b.bookings import ledger
from l2b.models import Booking, Carrier
from l2b.models.bookings import REFERENCE_LENGTH
from l2b.models.carriers import normalise_code
from l2b.transfer.accounts import Accounts
from l2b.transfer.kind import Exportable, Report
from l2b.transfer.sheets.damage import damage_to
from l2b.transfer.sheets.date_order import DateOrder, OrderUnknown
from l2b.transfer.sheets.dates import Moments
from l2b.transfer.sheets.header import Layout
from l2b.transfer.sheets.reading import Problems, Row, Source
from l2b.transfer.sheets.writing import Rows
from l2b.transfer.streaming import stream
from ratelimits.models import Environment

MOMENTS = ("booked_at", "cancelled_at", "voided_at")
LAYOUT = Layout(
    ("client", "environment", "reference", "carrier", *MOMENTS),
    required=("client", "reference", "carrier", "booked_at"),
    most_rows=10_000_000,
    identity=("environment",),
)
EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)
SAMPLE_ROWS = 10


class Bookings(Exportable):
    model = Booking
    layout = LAYOUT

    @transaction.atomic
    def load(self, source: Source, *, dry_run: bool) -> Report:
        reader = Reader(source)
        counts = ledger.load(reader.bookings(), dry_run=dry_run)
        summary = (
            f"{counts.new:,} new, {counts.completed:,} completed, "
            f"{counts.given - counts.new - counts.completed:,} already recorded or repeated."
        )
        if not dry_run and (counts.new or counts.completed):
            entries.note(Booking, "imported", source.name, counts._asdict())
        return Report(summary, [line for _, line in sorted(reader.sample.items())])

    def dump(self, queryset: QuerySet[Any]) -> Rows:
        columns = "account__client__code", "account__environment", "reference", "carrier", *MOMENTS
        return stream(queryset.values_list(*columns))


class Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.sample: dict[int, str] = {}
        self._accounts = Accounts()
        self._carriers = {"", *Carrier.objects.values_list("code", flat=True)}
        self._date_order = DateOrder(source.date_order, timezone.now().year)
        self._moments = Moments(self._date_order)
        # A day's grace, for local times written without their zone.
        self._latest = timezone.now() + timedelta(days=1)

    def bookings(self) -> Iterator[ledger.PastEntry]:
        problems, waiting = Problems(), []
        for row in self.source.rows(LAYOUT):
            try:
                yield self._booking(row)
            except OrderUnknown:
                waiting.append(row)
            except ValidationError as error:
                problems.add(row, error)
        # By now, some other row may have shown the order of the dates.
        self._date_order.has_seen_every_row = True
        for row in waiting:
            try:
                yield self._booking(row)
            except ValidationError as error:
                problems.add(row, error)
                if isinstance(error, OrderUnknown):
                    break
        problems.raise_any()

    def _booking(self, row: Row) -> ledger.PastEntry:
        cells = row.cells
        account = self._accounts.named(cells["client"], cells.get("environment", Environment.LIVE))
        reference, carrier = _reference(row), normalise_code(cells["carrier"])
        if carrier not in self._carriers and carrier not in self._former_carriers:
            raise ValidationError(f"carrier: There is no carrier “{carrier[:64]}”. Import it first.")
        booked_at, cancelled_at, voided_at = (self._moment(name, cells.get(name)) for name in MOMENTS)
        if booked_at is None:
            raise ValidationError("booked_at: It is required.")
        if len(self.sample) < SAMPLE_ROWS:
            self.sample[row.number] = (
                f"row {row.number}: {account} {reference} on {carrier or 'no carrier'}, "
                f"{booked_at.day} {booked_at:%b %Y %H:%M:%S} UTC"
            )
        return ledger.PastEntry(account.pk, reference, carrier, booked_at, cancelled_at, voided_at)

    def _moment(self, name: str, text: str | None) -> datetime | None:
        if not text:
            return None
        try:
            moment = self._moments.read(text)
        except ValidationError as error:
            raise type(error)(f"{name}: {error.message}") from None
        if not EARLIEST <= moment <= self._latest:
            raise ValidationError(f"{name}: “{text}” is in the future, or before {EARLIEST.year}.")
        return moment

    @cached_property
    def _former_carriers(self) -> set[str]:
        """Bookings outlive their carrier's entry, and their export must still import."""
        return set(Booking.objects.values_list("carrier", flat=True).distinct())


def _reference(row: Row) -> str:
    text = row.cells["reference"]
    if not 0 < len(text) <= REFERENCE_LENGTH:
        raise ValidationError(f"reference: It needs 1 to {REFERENCE_LENGTH} characters.")
    if damage := damage_to(row.written["reference"]):
        raise ValidationError(f"reference: {damage}")
    return text
