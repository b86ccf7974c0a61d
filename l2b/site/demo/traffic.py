"""The demo's partners, calling L2B over HTTP as real ones would."""

import threading
from contextlib import suppress
from datetime import timedelta
from itertools import count
from typing import Any

from pyreqwest.client import SyncClientBuilder
from pyreqwest.exceptions import RequestError

from l2b.site.demo.seed import Profile

PAUSE_SECONDS = 0.5
VERIFIES_PER_SEARCH = 8
# The ratio in the headers is the last evaluation's, so an order takes a while to show.
VERIFIES_BETWEEN_ORDERS = 16


class Partner:
    def __init__(self, url: str, key: str, profile: Profile) -> None:
        self.profile = profile
        builder = SyncClientBuilder().base_url(f"{url}/").no_proxy().timeout(timedelta(seconds=5))
        self._client = builder.default_headers({"Authorization": f"Bearer {key}"}).build()
        self._routing = ""

    def run(self, stopping: threading.Event) -> None:
        for turn in count():
            # A call that L2B refuses or misses is simply not followed up.
            with suppress(RequestError, KeyError):
                self._take_turn(turn)
            if stopping.wait(PAUSE_SECONDS):
                return

    def _take_turn(self, turn: int) -> None:
        if turn % VERIFIES_PER_SEARCH == 0:
            trip = {"fromCity": "SGN", "toCity": "HAN", "adultNum": 1, "tripType": "1"}
            self._routing = self._post("search.do", trip)[0]["routings"][0]["routingIdentifier"]
        verified, ratio = self._post("verify.do", {"routingIdentifier": self._routing})
        if turn % VERIFIES_BETWEEN_ORDERS == 0 and ratio > self.profile.pays_above:
            order, _ = self._post("order.do", {"sessionId": verified["sessionId"]})
            self._post("pay.do", {"orderNo": order["orderNo"], "paymentMethod": 1})

    def _post(self, path: str, body: dict[str, Any]) -> tuple[Any, float]:
        response = self._client.post(path).body_json(body).build().send()
        ratio = response.get_header("x-l2b-current") or "unknown"
        return response.json(), 0 if ratio == "unknown" else float(ratio)
