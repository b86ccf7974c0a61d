"""A partner's calls to the test supplier, in both families."""

import uuid
from datetime import UTC, datetime, timedelta

from tests.support.api import Api

CONTACT = {"name": "Test/Ann", "email": "ann@example.com"}
ANN = {"firstName": "Ann", "lastName": "Test"}


def day(ahead=30):
    return (datetime.now(UTC).date() + timedelta(days=ahead)).isoformat()


def trip(destination="HAN", **changes):
    return {"origin": "SGN", "destination": destination, "departureDate": day()} | changes


def stay(city="HAN", **changes):
    return {"city": city, "checkIn": day(), "checkOut": day(32)} | changes


def atlas_trip(destination="HAN", **changes):
    when = day().replace("-", "")
    return {
        "tripType": "1",
        "adultNum": 1,
        "fromCity": "SGN",
        "toCity": destination,
        "fromDate": when,
    } | changes


class Shopper(Api):
    def get(self, path):
        return self.http.get(path)

    def commit(self, path, body=None, key=None):
        return self.post(path, body or "", headers={"Idempotency-Key": key or str(uuid.uuid4())})

    def flights(self, destination="HAN", **changes):
        return self.post("/v1/flights/search", trip(destination, **changes)).json()["offers"]

    def order_flight(self, offer, passengers=(ANN,), key=None):
        body = {"offerId": offer["offerId"], "passengers": passengers, "contact": CONTACT}
        return self.commit("/v1/flights/orders", body, key)

    def booking(self, destination="HAN", *steps, offer=0):
        """The path of a new flight order that has been through these steps."""
        path = f"/v1/bookings/{self.order_flight(self.flights(destination)[offer]).json()['id']}"
        for step in steps:
            assert self.commit(f"{path}/{step}").status_code == 200
        return path

    def do(self, name, **body):
        response = self.post(f"/{name}.do", body)
        assert response.status_code == 200, response.content
        return response.json()

    def routing(self, destination="HAN"):
        return self.do("search", **atlas_trip(destination))["routings"][0]["routingIdentifier"]

    def session(self, destination="HAN"):
        return self.do("verify", routingIdentifier=self.routing(destination))["sessionId"]

    def atlas_order(self, **token):
        return self.do("order", passengers=[{"name": "Test/Ann"}], contact=CONTACT, **token)


def failure(response):
    return response.status_code, response.json()["code"]
