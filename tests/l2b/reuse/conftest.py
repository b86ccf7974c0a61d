import json
from itertools import count

import pytest
from django.http import JsonResponse
from django.urls import path

from l2b import protect
from l2b.transfer import config
from ratelimits.core import config_cache
from tests.l2b.contracts.conftest import AMPLE
from tests.support.api import add_routes
from tests.support.upstream import Reply

SETTINGS = {
    "search": True,
    "reuse": "on",
    "success": "status == `0`",
    "market": "body.from",
    "departure": "body.date",
    "response_carrier": "offers[*].carrier",
    "learn": "offers[*].{token: token, carrier: carrier}",
    "search_id": "response.more",
    "ignore_fields": ["nonce"],
    "ignore_headers": ["X-Screen"],
}
JSON = ("Content-Type", "application/json")


class Airline:
    """Each answer has its own serial. It is the upstream, and the marked view's back end."""

    def __init__(self):
        self.serials, self.headers, self.extra, self.status = count(1), [], {}, 200
        self.price = lambda request: 100
        self.before_answering = lambda: None

    def answer(self, body):
        serial, request = next(self.serials), json.loads(body)
        self.before_answering()
        carrier = "5J" if request.get("from") == "CEB" else "VJ"
        offers = [{"carrier": carrier, "price": self.price(request), "token": f"offer-{serial}"}]
        return {"status": 0, "serial": serial, "offers": offers} | self.extra


airlines = []


@protect(**SETTINGS)
def view(request):
    airline = airlines[-1]
    response = JsonResponse(airline.answer(request.body), status=airline.status)
    for name, value in airline.headers:
        if name == "Set-Cookie":
            response.set_cookie("session", value)
        else:
            response[name] = value
    return response


urlpatterns = [path("view", view)]


def set_route(upstream=None, **changes):
    add_routes({"path": "/shop"} | SETTINGS | changes, **upstream or {})


@pytest.fixture(autouse=True)
def airline(api, upstream, settings):
    settings.ROOT_URLCONF = __name__
    airlines[:] = [airline := Airline()]
    upstream.reply = lambda received: Reply(
        airline.answer(received.body), airline.status, [JSON, *airline.headers]
    )
    config.apply({"plan": [{"name": "standard"} | AMPLE]})
    set_route()
    return airline


@pytest.fixture(params=["/shop", "/view"])
def url(request):
    """A gateway route, and a marked view."""
    return request.param


def shop(api, url="/shop", headers=None, **body):
    return api.post(url, {"from": "SGN"} | body, headers=headers)


def serial(*arguments, **options):
    response = shop(*arguments, **options)
    assert response.status_code == 200, response.content
    return response.json()["serial"]


def set_pool(pool, *apis):
    for account in (each.account for each in apis):
        config.apply({"client": [{"code": account.client.code, account.environment: {"reuse_pool": pool}}]})
    config_cache.poll()
