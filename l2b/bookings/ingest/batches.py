"""The shape of a batch of bookings and cancellations."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django.utils import timezone
from rest_framework import ISO_8601, serializers

from l2b.embedding.drf import problems_in
from l2b.models.bookings import REFERENCE_LENGTH
from l2b.models.carriers import CODE_LENGTH
from ratelimits.errors import Error, Refusal
from ratelimits.models import Environment

MAX_ITEMS = 5000
MAX_PROBLEMS_SHOWN = 20
CLOCK_SKEW = timedelta(minutes=5)
EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)

Item = dict[str, Any]


class PastMoment(serializers.DateTimeField):
    def enforce_timezone(self, value: datetime) -> datetime:
        # A guess at the zone could put a booking in the wrong day.
        if timezone.is_naive(value):
            raise serializers.ValidationError("Give the time with its offset, as in 2027-01-02T12:00:00Z.")
        if not EARLIEST <= value <= timezone.now() + CLOCK_SKEW:
            raise serializers.ValidationError(f"This time is in the future, or before {EARLIEST.year}.")
        return value


class Strict(serializers.Serializer[Any]):
    """A misspelt field would otherwise be dropped without a word."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and (unknown := data.keys() - self.fields.keys()):
            advice = f"There is no such field. Use {', '.join(self.fields)}."
            raise serializers.ValidationError({min(unknown)[:64]: [advice]})
        return super().to_internal_value(data)


class Named(Strict):
    client = serializers.CharField(max_length=64)
    environment = serializers.ChoiceField(
        Environment.values, error_messages={"invalid_choice": "Use live or sandbox."}
    )
    reference = serializers.CharField(max_length=REFERENCE_LENGTH)


class Cancellation(Named):
    cancelled_at = PastMoment(input_formats=[ISO_8601], required=False, allow_null=True)


class Booking(Named):
    carrier = serializers.CharField(max_length=CODE_LENGTH, required=False, allow_blank=True, allow_null=True)
    booked_at = PastMoment(input_formats=[ISO_8601], required=False, allow_null=True)


class Batch(Strict):
    bookings = Booking(many=True, default=list)
    cancellations = Cancellation(many=True, default=list)


def read(document: Any) -> tuple[list[Item], list[Item]]:
    """A batch's bookings and its cancellations."""
    if not isinstance(document, dict):
        raise refusal(['Send a JSON object such as {"bookings": [], "cancellations": []}.'])
    if sum(len(items) for items in document.values() if isinstance(items, list)) > MAX_ITEMS:
        raise Refusal(Error.REQUEST_TOO_LARGE, f"A batch holds at most {MAX_ITEMS} items. Split it.")
    batch = Batch(data=document)
    if not batch.is_valid():
        raise refusal(list(problems_in(batch.errors)))
    return batch.validated_data["bookings"], batch.validated_data["cancellations"]


def refusal(problems: list[str]) -> Refusal:
    lines = ["Nothing was recorded.", *problems[:MAX_PROBLEMS_SHOWN]]
    if len(problems) > MAX_PROBLEMS_SHOWN:
        lines.append(f"There are {len(problems) - MAX_PROBLEMS_SHOWN} more.")
    return Refusal(Error.INVALID_REQUEST, "\n".join(lines))
