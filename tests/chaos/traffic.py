"""A supplier and three partners, each of which keeps its own tally."""

import json
import random
import threading
import time
from collections import Counter
from http.client import HTTPException
from itertools import count

from tests.support.site import Partner
from tests.support.upstream import Reply

VERIFIES_PER_ORDER = 10
PAUSE_SECONDS = 0.01


class Supplier:
    """What really happened upstream. Use it as an `Upstream`'s reply."""

    def __init__(self, upstream):
        self.atlas = upstream.atlas
        self.orders, self.verifies, self.paid = Counter(), Counter(), set()
        self.lock = threading.Lock()

    def __call__(self, received):
        request, client = json.loads(received.body), received.headers["X-L2B-Client"]
        with self.lock:
            if received.path == "/verify.do":
                self.verifies[client] += 1
                return self.atlas(received)
            if received.path == "/order.do":
                self.orders[request["sessionId"]] += 1
            elif (client, request["orderNo"]) in self.paid:
                return Reply({"status": 404})
            else:
                self.paid.add((client, request["orderNo"]))
                if len(self.paid) % 20 == 0:
                    return Reply({"status": 9999})
        # Long enough for faults to land while money is moving.
        time.sleep(0.05)
        return self.atlas(received)


class Caller:
    """Runs its threads until told to stop. A call may go to either node, and may get no answer."""

    def __init__(self, ports, secret, seed):
        self.nodes = [Partner(port, secret) for port in ports]
        self.chance = random.Random(seed)
        self.statuses = Counter()
        self.verified_at = []
        self.stopping = threading.Event()
        self.serial = count()

    def start(self, threads):
        self.threads = [threading.Thread(target=self.run, daemon=True) for _ in range(threads)]
        for thread in self.threads:
            thread.start()

    def stop(self):
        self.stopping.set()
        for thread in self.threads:
            thread.join()

    def call(self, path, body, headers=None):
        time.sleep(PAUSE_SECONDS)
        try:
            response = self.chance.choice(self.nodes).post(path, body, headers)
        except (OSError, HTTPException):
            self.statuses["no answer"] += 1
            return {}
        self.statuses[response.status_code] += 1
        return response.json() if response.status_code != 500 else {}

    def verify(self, carrier):
        if self.call("/verify.do", {"routingIdentifier": f"{carrier}-1"}).get("status") == 0:
            self.verified_at.append(time.time())

    def book(self, carrier):
        """Order and pay as a careful partner does, retrying each. Returns whether it paid."""
        session = f"{carrier}-{id(self)}-{next(self.serial)}"
        for _ in range(20):
            if number := self.call("/order.do", {"sessionId": session}, {"Idempotency-Key": session}).get(
                "orderNo"
            ):
                return self.pay(number)
        return False

    def pay(self, number):
        return any(self.call("/pay.do", {"orderNo": number}).get("status") in (0, 404) for _ in range(3))


class Honest(Caller):
    """Stays at half of its limit, so only lost bookings or doubled counts could put it in CONTROL."""

    def run(self):
        while not self.stopping.is_set():
            if self.book("VJ"):
                for _ in range(VERIFIES_PER_ORDER):
                    self.verify("VJ")


class Keyless(Caller):
    """Pays with no Idempotency-Key, as Atlas's clients do, so it goes on paying without PostgreSQL."""

    def run(self):
        while not self.stopping.wait(0.05):
            self.pay(f"5J-{next(self.serial)}")


class Restless(Caller):
    """Goes over the limit on one carrier after another and then pays, which makes a stream of notices."""

    CARRIERS = [f"{letter}{digit}" for letter in "ABCDEFGHIJKLMNOPQRST" for digit in range(10)]

    def run(self):
        for position, carrier in enumerate(self.CARRIERS):
            for _ in range(4):
                self.verify(carrier)
            if position >= 8:
                self.book(self.CARRIERS[position - 8])
            if self.stopping.wait(0.3):
                return
