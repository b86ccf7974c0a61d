# ruff: noqa: N802, N815 - fields are named as they are in JSON
from rest_framework.serializers import (
    BooleanField,
    CharField,
    ChoiceField,
    FloatField,
    IntegerField,
    ListField,
    SerializerMethodField,
)

from l2b.sandbox.fields import Body, LocalTime, moment
from l2b.sandbox.orders import Standing, Status

LOCAL_TIME = "%Y%m%d%H%M"
ORDER_STATUSES = {
    Status.UNPAID: 0,
    Status.PAID: 1,
    Status.TICKETED: 2,
    Status.CANCELLED: -3,
    Status.EXPIRED: -3,
}


class AtlasReply(Body):
    status = ChoiceField([0], default=0)
    msg = CharField(default="success")


class AtlasSegment(Body):
    carrier = CharField()
    flightNumber = CharField(source="flight_number")
    depAirport = CharField(source="origin")
    arrAirport = CharField(source="destination")
    depTime = LocalTime("departs_at", LOCAL_TIME)
    arrTime = LocalTime("arrives_at", LOCAL_TIME)


class AtlasFare(Body):
    currency = CharField(source="product.currency")
    totalPrice = FloatField(source="product.total", help_text="For everyone in the search, with taxes.")
    adultPrice = FloatField(source="product.price_list.adult.fare")
    adultTax = FloatField(source="product.price_list.adult.tax")
    childPrice = FloatField(source="product.price_list.child.fare")
    childTax = FloatField(source="product.price_list.child.tax")
    infantPrice = FloatField(source="product.price_list.infant.fare")
    infantTax = FloatField(source="product.price_list.infant.tax")
    fareFamily = CharField(source="product.brand.name")
    refundable = BooleanField(source="product.is_refundable")
    expireTime = moment(source="expires_at")


class AtlasRouting(AtlasFare):
    routingIdentifier = CharField(source="id")
    fromSegments = AtlasSegment(source="product.outbound", many=True)
    retSegments = AtlasSegment(source="product.inbound", many=True)


class AtlasSearchResult(AtlasReply):
    routings = AtlasRouting(many=True)


class AtlasSmartSearchResult(AtlasSearchResult):
    requestId = CharField()
    smartEnd = BooleanField(help_text="Poll until it is true.")


class AtlasVerification(AtlasReply):
    sessionId = CharField(source="check.offer.id")
    routing = AtlasRouting()
    priceChanged = BooleanField(source="check.has_changed")
    previousTotalPrice = FloatField(source="check.previous_total")


class AtlasOutbound(Body):
    segments = AtlasSegment(source="outbound", many=True)


class AtlasInbound(Body):
    segments = AtlasSegment(source="inbound", many=True)


class AtlasOffer(AtlasFare):
    offerID = CharField(source="id", help_text="Requests spell it `offerId`.")
    outboundJourney = AtlasOutbound(source="product")
    inboundJourney = AtlasInbound(source="product")


class AtlasOfferItem(Body):
    offer = AtlasOffer(source="*")


class AtlasOffers(AtlasReply):
    data = AtlasOfferItem(source="offers", many=True)  # type: ignore[assignment]


class AtlasSeat(Body):
    productCode = CharField(source="code")
    row = IntegerField()
    column = CharField()
    available = BooleanField(source="is_available")
    price = FloatField()


class AtlasCabin(Body):
    currency = CharField()
    seats = AtlasSeat(many=True)


class AtlasSeats(AtlasReply):
    cabins = AtlasCabin(many=True)


class AtlasBag(Body):
    productCode = CharField(source="code")
    weight = IntegerField(source="kilograms", help_text="In kilograms.")
    price = FloatField()


class AtlasLuggageData(Body):
    outboundSegments = AtlasSegment(source="outbound", many=True)
    currency = CharField()
    includedWeight = IntegerField(source="brand.included_kilograms")
    products = AtlasBag(source="bags", many=True)


class AtlasLuggage(AtlasReply):
    data = AtlasLuggageData(source="fare")  # type: ignore[assignment]


class AtlasOrder(AtlasReply):
    orderNo = CharField(source="standing.order.reference")
    environment = ChoiceField(["sandbox", "live"], source="standing.environment")
    orderStatus = SerializerMethodField(help_text="0 is unpaid, 1 ticketing, 2 ticketed, -3 cancelled.")
    totalPrice = FloatField(source="standing.order.total")
    currency = CharField(source="routing.product.currency")
    payBy = moment(source="standing.pay_by")
    airlines = ListField(child=CharField())
    routing = AtlasRouting()
    ticketNos = ListField(source="standing.documents", child=CharField())
    refundAmount = FloatField(source="standing.refund", allow_null=True, help_text="Null until cancelled.")

    def get_orderStatus(self, answer: dict[str, Standing]) -> int:
        return ORDER_STATUSES[answer["standing"].status]


class AtlasCommitment(AtlasReply):
    confirmationUrl = CharField(help_text="In the sandbox it leads nowhere.")
