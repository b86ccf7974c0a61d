"""The routes of docs/example.toml as a project's own views, whose answers cost nothing, and their callers."""

import base64
import gzip
import hashlib
import hmac
import itertools
import random
import time
import tomllib
from datetime import timedelta

import orjson
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.http import HttpResponse
from django.test import override_settings
from django.urls import include, path
from django.utils import timezone
from harness import HERE, wsgi_caller

from l2b import overrides, protect
from l2b.transfer import config
from ratelimits.issuing import issue_key
from ratelimits.models import Account

AMPLE = {"name": "ample", "rate_per_second": 1e6, "burst": 10**6, "daily_quota": 10**9}
ALLOWANCE = {"free_searches_per_day": 10**8, "searches_per_booking": 500}
CARRIERS = ["VJ", "5J"]

_random = random.Random(0)
_serials = itertools.count()


def routing(number):
    """An offer of about 2 KB."""
    segment = {"carrier": CARRIERS[number % 2], "flightNumber": str(number), "depTime": "202703040915"}
    fees = [
        {"kind": "refund", "hoursBefore": hours, "amount": _random.randrange(9999)} for hours in range(25)
    ]
    return {
        "routingIdentifier": base64.b64encode(_random.randbytes(180)).decode(),
        "adultPrice": _random.randrange(99999) / 100,
        "fromSegments": [segment | {"depAirport": "SGN", "arrAirport": "HAN", "cabin": "Y"}] * 3,
        "rule": fees,
    }


OFFERS = [routing(number) for number in range(500)]
TOKEN = OFFERS[0]["routingIdentifier"]
ANSWERS = {
    "/search.do": lambda offers: {"routings": offers},
    "/verify.do": lambda offers: {"sessionId": "session", "routing": offers[0], "others": offers[1:]},
    "/order.do": lambda offers: {"orderNo": "order", "routing": offers[0], "others": offers[1:]},
    "/pay.do": lambda offers: {"airlines": ["VJ"]},
    "/getOffers.do": lambda offers: {"data": []},
}
SIZES = (1, 5, 500)


def view_of(route):
    answer = ANSWERS[route["path"]]
    bodies = {size: orjson.dumps({"status": 0} | answer(OFFERS[:size])) for size in SIZES}
    packed = {size: gzip.compress(body) for size, body in bodies.items() if size > 1}

    @protect(**{name: value for name, value in route.items() if name not in ("method", "path", "upstream")})
    def view(request, offers):
        headers = {"Content-Encoding": "gzip"} if offers in packed else {}
        return HttpResponse(packed.get(offers, bodies[offers]), "application/json", headers=headers)

    return view


urlpatterns = [
    path("plain/1", protect(action="GET_OFFERS", carrier="body.carrier")(lambda _: HttpResponse(b"{}"))),
    *(
        path(f"{route['path'][1:]}/<int:offers>", view_of(route))
        for route in tomllib.loads((HERE.parent / "docs/example.toml").read_text())["route"]
    ),
    path("", include("l2b.site.urls")),
]
settings.ROOT_URLCONF = __name__
with override_settings(MIDDLEWARE=["l2b.gate.middleware.GateMiddleware"]):
    application = WSGIHandler()


class Partner:
    """Each method returns a function that makes one kind of call."""

    def __init__(self, code, *, signing=False):
        config.apply(
            {
                "carrier": [{"code": carrier} for carrier in CARRIERS],
                "plan": [AMPLE | ALLOWANCE],
                "client": [{"code": code, "live_approved": True, "live": {"plan": "ample"}}],
            }
        )
        self.account = Account.objects.get(client__code=code, environment="live")
        self.key, self.secret = issue_key(self.account, signing=signing)

    def force(self, state):
        until = timezone.now() + timedelta(hours=1)
        overrides.force_state(self.account, "VJ", "VERIFY", state, until, "Benchmark")
        return self

    def post(self, route, body, offers=1, **meta):
        meta |= {"HTTP_AUTHORIZATION": f"Bearer {self.secret}", "HTTP_ACCEPT_ENCODING": "gzip"}
        return wsgi_caller(application, "POST", f"/{route}/{offers}", orjson.dumps(body), **meta)

    def plain(self, padding=0):
        return self.post("plain", {"carrier": "VJ", "remarks": "x" * padding})

    def search(self, offers):
        return self.post("search.do", {"fromCity": "SGN", "toCity": "HAN"}, offers)

    def verify(self, offers=1):
        return self.post("verify.do", {"routingIdentifier": TOKEN, "offers": offers}, offers)

    def order(self, offers=1, **meta):
        return self.post("order.do", {"sessionId": "session"}, offers, **meta)

    def order_once(self, offers=1):
        call = self.order(offers)
        return lambda: call(HTTP_IDEMPOTENCY_KEY=f"order-{next(_serials)}")

    def pay(self):
        return lambda: self.post("pay.do", {"orderNo": f"ORDER{next(_serials):010}"})()

    def signed(self, padding=0):
        """The partner's own signing is timed too, but the hash of its body is made once."""
        body = orjson.dumps({"carrier": "VJ", "remarks": "x" * padding})
        body_hash = hashlib.sha256(body).hexdigest()
        call = wsgi_caller(application, "POST", "/plain/1", body, HTTP_X_KEY_ID=self.key.public_id)

        def sign_and_call():
            now, nonce = str(int(time.time())), str(next(_serials))
            text = f"POST\n/plain/1\n{now}\n{nonce}\n{body_hash}"
            signature = hmac.digest(self.secret.encode(), text.encode(), "sha256").hex()
            call(HTTP_X_TIMESTAMP=now, HTTP_X_NONCE=nonce, HTTP_X_SIGNATURE=signature)

        return sign_and_call


def calls():
    """By name, each kind of call that a partner makes."""
    from l2b.evaluation.rules import rulebook

    normal, signer = Partner("NORMAL"), Partner("SIGNER", signing=True)
    watched, controlled = Partner("WATCHED").force("WARNING"), Partner("CONTROLLED").force("WARNING")
    rulebook.refreshed()
    # These leave the results that CONTROL then serves.
    controlled.verify()(), controlled.verify(500)()
    controlled.force("CONTROL")
    rulebook.refreshed()
    degraded = controlled.verify()
    degraded()
    assert dict(degraded.headers)["x-l2b-state"] == "DEGRADED"
    return {
        "Plain call": normal.plain(),
        "Plain call, 100 KB body": normal.plain(100_000),
        "Signed": signer.signed(),
        "Signed, 100 KB body": signer.signed(100_000),
        "Verify by token": normal.verify(),
        "Verify by token, watched": watched.verify(),
        "Gzipped search, 5 offers": normal.search(5),
        "Gzipped search, 500 offers": normal.search(500),
        "Gzipped search, 5 offers, watched": watched.search(5),
        "Gzipped search, 500 offers, watched": watched.search(500),
        "Degraded answer, 2 KB": degraded,
        "Degraded answer, 1 MB": controlled.verify(500),
        "Order": normal.order(),
        "Idempotent order, 2 KB answer": normal.order_once(),
        "Idempotent order, 1 MB answer": normal.order_once(500),
        "Replay, 2 KB answer": normal.order(HTTP_IDEMPOTENCY_KEY="small"),
        "Replay, 1 MB answer": normal.order(500, HTTP_IDEMPOTENCY_KEY="large"),
        "Payment": normal.pay(),
    }
