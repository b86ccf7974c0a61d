"""A real `l2b up` with one-second evaluations, holding a mock airline's own count inside its contract."""

import argparse
import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from harness import table
from whole_site import whole_site

LIMIT = 20
# Searches a second, and how many it makes for each order.
PARTNERS = {"GOOD": (10, 8), "ROBOT": (60, None)}
CONFIGURATION = """
plan = [{{ name = "ample", rate_per_second = 1000, burst = 1000, daily_quota = 1000000 }}]
client = [
    {{ code = "GOOD", live_approved = true, live = {{ plan = "ample" }} }},
    {{ code = "ROBOT", live_approved = true, live = {{ plan = "ample" }} }},
]
[[carrier]]
code = "VJ"
contract_limit = {limit}
contract_period = "{period}"
contract_mode = "enforce"
"""
CONSOLE = "from l2b.models.carriers import CarrierRatio; print(CarrierRatio.objects.get().requests)"


class Airline(BaseHTTPRequestHandler):
    calls = []

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.calls.append(self.path)
        offers = [{"routingIdentifier": "a", "fromSegments": [{"carrier": "VJ"}]}]
        body = json.dumps({"status": 0, "routings": offers, "airlines": ["VJ"]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass

    @classmethod
    def usage(cls):
        return cls.calls.count("/search.do") / (LIMIT * max(cls.calls.count("/pay.do"), 1))


def trade(port, key, rate, searches_per_order, named, seconds):
    """What became of its searches."""
    connection, states, started = HTTPConnection("127.0.0.1", port), Counter(), time.monotonic()

    def post(path, body):
        connection.request("POST", path, json.dumps(body), {"Authorization": f"Bearer {key}"})
        with connection.getresponse() as response:
            response.read()
            return response.status

    for number in count(1):
        if time.monotonic() - started > seconds:
            break
        states[post("/search.do", {"fromCity": "SGN", "toCity": "HAN", "adultNum": number} | named)] += 1
        if searches_per_order and number % searches_per_order == 0:
            post("/pay.do", {"orderNo": number})
        time.sleep(max(started + number / rate - time.monotonic(), 0))
    return states


def run(airline_port, period, names_carrier, seconds):
    Airline.calls.clear()
    with whole_site(1) as site:
        site.apply(CONFIGURATION.format(limit=LIMIT, period=period), f"http://127.0.0.1:{airline_port}")
        keys = {name: site.l2b("key", name, "--env", "live") for name in PARTNERS}
        named, usages = {"airlines": ["VJ"]} if names_carrier else {}, []
        with ThreadPoolExecutor() as pool:
            trades = [
                pool.submit(trade, site.port, keys[name], *PARTNERS[name], named, seconds) for name in keys
            ]
            while not trades[0].done():
                time.sleep(1)
                usages.append(Airline.usage())
        time.sleep(3)
        shown = int(site.python(CONSOLE))
    settled, (good, robot) = usages[len(usages) // 2 :], (each.result() for each in trades)
    counts = Airline.calls.count("/search.do"), shown, good.total() - good[200], robot.total() - robot[200]
    percents = (f"{each:.1%}" for each in (Airline.usage(), min(settled), max(settled)))
    return period, "yes" if names_carrier else "no", *percents, *(f"{each:,}" for each in counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=120)
    seconds = parser.parse_args().seconds
    airline = ThreadingHTTPServer(("127.0.0.1", 0), Airline)
    threading.Thread(target=airline.serve_forever, daemon=True).start()
    runs = (
        run(airline.server_port, *each, seconds)
        for each in [("rolling", True), ("rolling", False), ("month", False)]
    )
    header = [
        "Period",
        "Names the carrier",
        "At the end",
        "Lowest in the second half",
        "Highest",
        "Airline's count",
    ]
    table("A robot and a booking partner", [*header, "Console's", "Partner refused", "Robot refused"], runs)


if __name__ == "__main__":
    main()
