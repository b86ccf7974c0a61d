"""A supplier that marks each result with whose it is, and partners who check that."""

import json
import threading
import time
from collections import Counter
from http.client import HTTPException
from itertools import count

from tests.chaos.traffic import PAUSE_SECONDS, Caller
from tests.support.upstream import Reply

CITIES = ("HAN", "DAD", "MNL", "BKK")


class Fares:
    """Use it as an `Upstream`'s reply. The first search with each `hold` is never answered."""

    def __init__(self, upstream):
        self.upstream, self.serial = upstream, count()
        self.held = Counter()
        self.lock = threading.Lock()

    def __call__(self, received):
        request = json.loads(received.body)
        if hold := request.get("hold"):
            with self.lock:
                self.held[hold] += 1
                is_first = self.held[hold] == 1
            if is_first:
                return self.upstream.never_answer(received)
        # Long enough for repeats to be merged.
        time.sleep(0.02)
        return Reply(
            {
                "status": 0,
                "client": received.headers["X-L2B-Client"],
                "request": request,
                "serial": next(self.serial),
                "routings": [{"fromSegments": [{"carrier": "VJ"}]}],
                "padding": "x" * request.get("bytes", 0),
            }
        )


class Searcher(Caller):
    """All of them make the same few searches, so only the account tells their results apart."""

    def __init__(self, ports, secret, seed, code):
        super().__init__(ports, secret, f"{seed} {code}")
        self.code = code
        self.served, self.wrong, self.unanswered = [], [], []

    def run(self):
        while not self.stopping.wait(PAUSE_SECONDS):
            trip = {"toCity": self.chance.choice(CITIES)}
            # Some go live, so that results are always being replaced.
            headers = {"Cache-Control": "no-cache"} if self.chance.random() < 0.05 else None
            self.search(self.chance.choice(self.nodes), trip, headers)

    def search(self, node, trip, headers=None):
        """Returns the response, or None."""
        try:
            response = node.post("/search.do", trip, headers)
        except (OSError, HTTPException):
            self.unanswered.append((node.port, time.time()))
            return None
        answer = response.json() if response.status_code == 200 else {}
        if (answer.get("client"), answer.get("request")) != (self.code, trip):
            self.wrong.append((trip, response.status_code, response.content[:300]))
        self.served.append(how_served(response))
        return response


def how_served(response):
    status = response.headers.get("Cache-Status", "")
    return "reused" if "hit" in status else "merged" if "collapsed" in status else "live"
