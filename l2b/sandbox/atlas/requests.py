# ruff: noqa: N815 - fields are named as they are in JSON
from datetime import UTC, datetime, timedelta
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework.fields import empty
from rest_framework.serializers import ChoiceField, DictField, ListField, ValidationError

from l2b.sandbox import fields, orders
from l2b.sandbox.fields import MOST_EXTRAS, MOST_PASSENGERS, Body, TravelDate
from l2b.sandbox.inventory.flights import TRAVELLERS, Trip

ONE_WAY, RETURN = "1", "2"
DEFAULT_DAYS_AHEAD = 30


@extend_schema_field({"type": "string", "pattern": r"^([0-9]{8})?$"})
class CompactDate(TravelDate):
    """Written 20270401. Clients send "" for none."""

    default_error_messages = {"invalid": "Write the date as YYYYMMDD."}

    def run_validation(self, data: Any = empty) -> Any:
        return super().run_validation(empty if data in ("", None) else data)


def _token(**options: Any) -> Any:
    return fields.text(default="", allow_blank=True, allow_null=True, **options)


class AtlasParty(Body):
    adultNum = fields.count(1, default=1)
    childNum = fields.count(0, default=0)
    infantNum = fields.count(0, default=0)

    def trip(self, body: Any, leg: Any, return_date: str) -> Trip:
        party = body["adultNum"], body["childNum"], body["infantNum"]
        return fields.possible(Trip(leg["fromCity"], leg["toCity"], leg["fromDate"], return_date, *party))


class AtlasSearchRequest(AtlasParty):
    tripType = ChoiceField([ONE_WAY, RETURN], default=ONE_WAY, help_text="1 is one way, 2 a return.")
    fromCity = fields.place()
    toCity = fields.place(help_text="Such as HAN, or a trigger code.")
    fromDate = CompactDate(help_text="YYYYMMDD.")
    retDate = CompactDate(required=False, help_text="YYYYMMDD, for a return.")

    def validate(self, body: Any) -> Trip:
        if body["tripType"] == RETURN and "retDate" not in body:
            raise ValidationError({"retDate": "A return trip needs it."})
        return self.trip(body, body, body["retDate"] if body["tripType"] == RETURN else "")


class AtlasSmartSearchRequest(AtlasSearchRequest):
    """A search, or only the `requestId` of one to poll."""

    requestId = _token()

    def get_fields(self) -> dict[str, Any]:
        found = super().get_fields()
        sent = getattr(self, "initial_data", None)
        if isinstance(sent, dict):
            return {"requestId": found["requestId"]} if sent.get("requestId") else found
        for field in found.values():  # as the OpenAPI document shows it
            field.required = False
        return found

    def validate(self, body: Any) -> Any:
        return body["requestId"] if len(body) == 1 else super().validate(body)


class AtlasVerifyRequest(Body):
    routingIdentifier = fields.text()


def _in_a_month() -> str:
    return (datetime.now(UTC).date() + timedelta(days=DEFAULT_DAYS_AHEAD)).isoformat()


class AtlasLeg(Body):
    carrier = fields.carrier()
    fromCity = fields.place(default="SGN")
    toCity = fields.place(default="HAN", help_text="Such as HAN, or a trigger code.")
    fromDate = CompactDate(required=False, help_text=f"YYYYMMDD. By default, in {DEFAULT_DAYS_AHEAD} days.")

    def validate(self, body: Any) -> Any:
        return {"fromDate": _in_a_month()} | body


class AtlasOffersRequest(AtlasParty):
    outboundSegments = fields.several(AtlasLeg, 1, help_text="One: every test flight is direct.")
    retDate = CompactDate(required=False, help_text="YYYYMMDD, for a return.")

    def validate(self, body: Any) -> Any:
        (leg,) = body["outboundSegments"]
        return body | {"carrier": leg["carrier"], "query": self.trip(body, leg, body.get("retDate", ""))}


class AtlasOfferPriceRequest(AtlasOffersRequest):
    """An `offerId`, or else `outboundSegments`."""

    offerId = _token()
    outboundSegments = fields.several(AtlasLeg, 1, required=False)

    def validate(self, body: Any) -> Any:
        if not (body["offerId"] or "outboundSegments" in body):
            raise ValidationError("Send offerId or outboundSegments.")
        return body if body["offerId"] else super().validate(body)


class AtlasLuggageRequest(Body):
    offerId = fields.text(help_text="An `offerID` or a `sessionId`.")


class AtlasSessionRequest(Body):
    """A `sessionId` or an `offerId`. The other may be empty."""

    sessionId = _token()
    offerId = _token()

    def validate(self, body: Any) -> Any:
        if not (offer_id := body["sessionId"] or body["offerId"]):
            raise ValidationError("Send sessionId or offerId.")
        return body | {"offerId": offer_id}


class AtlasSeatRequest(AtlasSessionRequest):
    carrier = _token()


class AtlasAncillary(Body):
    productCode = fields.text()


class AtlasPassenger(Body):
    name = fields.text(help_text="Family name/given name.")
    passengerType = ChoiceField([0, 1, 2], default=0, help_text="0 is an adult, 1 a child, 2 an infant.")
    ancillaries = ListField(child=AtlasAncillary(), max_length=MOST_EXTRAS, default=list)

    def validate(self, body: Any) -> orders.Passenger:
        extras = [ancillary["productCode"] for ancillary in body["ancillaries"]]
        return orders.Passenger(TRAVELLERS[body["passengerType"]], extras)


class AtlasOrderRequest(AtlasSessionRequest):
    passengers = fields.several(AtlasPassenger, MOST_PASSENGERS)
    contact = DictField(help_text="Such as `name` and `email`.")


class AtlasOrderNumber(Body):
    orderNo = fields.text()


class AtlasPayRequest(AtlasOrderNumber):
    paymentMethod = fields.count(1, help_text="Such as 1. Every method acts alike, and a card is ignored.")
