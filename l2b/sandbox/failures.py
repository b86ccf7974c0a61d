"""The ways the test supplier says no, as a real one would."""

from enum import Enum

from ratelimits.errors import Error


class Failure(Enum):
    """Shaped like L2B's own errors. Atlas publishes the statuses below 1000; the rest are ours."""

    INVALID_REQUEST = Error.INVALID_REQUEST.value
    ROUTING_EXPIRED = "routing_expired", 410, 202
    OFFER_EXPIRED = "offer_expired", 410, 301
    ALREADY_PAID = "already_paid", 409, 404
    OFFER_NOT_FOUND = "offer_not_found", 404, 1001
    SEARCH_NOT_FOUND = "search_not_found", 404, 1002
    HOTEL_NOT_FOUND = "hotel_not_found", 404, 1003
    BOOKING_NOT_FOUND = "booking_not_found", 404, 1004
    SOLD_OUT = "sold_out", 409, 1005
    PRICE_CHANGED = "price_changed", 409, 1006
    PAYMENT_DECLINED = "payment_declined", 402, 1007
    NOT_PAID = "not_paid", 409, 1008
    ALREADY_TICKETED = "already_ticketed", 409, 1009
    BOOKING_CANCELLED = "booking_cancelled", 409, 1010
    BOOKING_EXPIRED = "booking_expired", 409, 1011
    SEARCH_TIMED_OUT = "search_timed_out", 410, 1012

    def __init__(self, code: str, http_status: int, status: int) -> None:
        self.code = code
        self.http_status = http_status
        self.status = status


class Declined(Exception):
    """The message names the cause and what to do."""

    def __init__(self, failure: Failure, message: str) -> None:
        self.failure = failure
        self.message = message
