"""The demo's partners, calling L2B over HTTP as real ones would."""

import random
import threading
from contextlib import suppress
from datetime import timedelta
from itertools import count
from typing import Any, ClassVar

from django.utils import timezone
from pyreqwest.client import SyncClientBuilder
from pyreqwest.exceptions import RequestError

from l2b.site.demo.airline import SEARCHES_PER_ORDER
from l2b.site.demo.seed import Profile

VERIFIES_PER_SEARCH = 8
# The ratio in the headers is the last evaluation's, so an order takes a while to show.
VERIFIES_BETWEEN_ORDERS = 16
DAYS_ON_SALE = 330
POPULAR_CITIES, POPULAR_DAYS = ("CEB", "DVO", "SIN"), (30, 31)
POPULAR_SEARCHES_PER_ORDER = 100


class Partner:
    pause_seconds = 0.5
    headers: ClassVar[dict[str, str]] = {}

    def __init__(self, url: str, key: str) -> None:
        builder = SyncClientBuilder().base_url(f"{url}/").no_proxy().timeout(timedelta(seconds=5))
        self._client = builder.default_headers({"Authorization": f"Bearer {key}"} | self.headers).build()

    def run(self, stopping: threading.Event) -> None:
        for turn in count():
            # A call that L2B refuses or misses is simply not followed up.
            with suppress(RequestError, KeyError):
                self.take_turn(turn)
            if stopping.wait(self.pause_seconds):
                return

    def take_turn(self, turn: int) -> None:
        raise NotImplementedError

    def search(self, origin: str, destination: str, turn: int) -> str:
        """It names no carrier. Returns the first routing."""
        day = timezone.now() + timedelta(1 + turn % DAYS_ON_SALE)
        trip = {"fromCity": origin, "toCity": destination, "fromDate": f"{day:%Y%m%d}", "adultNum": 1}
        return str(self.post("search.do", trip)[0]["routings"][0]["routingIdentifier"])

    def verify(self, routing: str) -> tuple[Any, float]:
        return self.post("verify.do", {"routingIdentifier": routing})

    def book(self, verified: Any) -> None:
        order, _ = self.post("order.do", {"sessionId": verified["sessionId"]})
        self.post("pay.do", {"orderNo": order["orderNo"], "paymentMethod": 1})

    def post(self, path: str, body: dict[str, Any]) -> tuple[Any, float]:
        response = self._client.post(path).body_json(body).build().send()
        ratio = response.get_header("x-l2b-current") or "unknown"
        return response.json(), 0 if ratio == "unknown" else float(ratio)


class Checker(Partner):
    """It verifies fares on VJ, and books as its profile says."""

    def __init__(self, url: str, key: str, profile: Profile) -> None:
        super().__init__(url, key)
        self.profile = profile
        self._routing = ""

    def take_turn(self, turn: int) -> None:
        if turn % VERIFIES_PER_SEARCH == 0:
            self._routing = self.search("SGN", "HAN", turn)
        verified, ratio = self.verify(self._routing)
        if turn % VERIFIES_BETWEEN_ORDERS == 0 and ratio > self.profile.pays_above:
            self.book(verified)


class Booker(Partner):
    def take_turn(self, turn: int) -> None:
        routing = self.search("KUL", "SIN", turn)
        if (turn + 1) % SEARCHES_PER_ORDER == 0:
            self.book(self.verify(routing)[0])


class Shopper(Partner):
    """Its travellers want the same few trips, so most of its searches are repeats."""

    pause_seconds = 0.2

    def take_turn(self, turn: int) -> None:
        routing = self.search("MNL", random.choice(POPULAR_CITIES), random.choice(POPULAR_DAYS))
        if (turn + 1) % POPULAR_SEARCHES_PER_ORDER == 0:
            self.book(self.verify(routing)[0])


class Robot(Partner):
    """It takes only live answers, so each of its searches is a look."""

    pause_seconds = 0.2
    headers: ClassVar[dict[str, str]] = {"Cache-Control": "no-cache"}

    def take_turn(self, turn: int) -> None:
        self.search("KUL", "SIN", turn)
