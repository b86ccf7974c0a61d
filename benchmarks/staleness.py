"""The same searches through a real `l2b up`, observed and reused, and through nginx's `proxy_cache`."""

import argparse
import json
import statistics
import subprocess
import threading
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fares import CALLS, Fares
from front import NGINX, TEMPORARY_PATHS, program
from harness import free_port, table
from lifetimes import RECOVERY, WARM_UP
from whole_site import whole_site

INTERVAL, MEASURED = 2, 60  # seconds, and evaluations
LIFETIMES = (2, 4, 8, 16)  # nginx's, in seconds
CONFIGURATION = """
plan = [{ name = "ample", rate_per_second = 1000, burst = 1000, daily_quota = 1000000 }]
client = [{ code = "ACME", live_approved = true, live = { plan = "ample" } }]
route = [{ method = "POST", path = "/smartSearch.do", reuse = "on" }]
"""
ROUTES = {"observe": "/search.do", "on": "/smartSearch.do"}
CACHE = """location /%d {
    proxy_pass http://127.0.0.1:%d; proxy_cache fares; proxy_cache_methods POST;
    proxy_cache_key "$uri $request_body"; proxy_cache_valid %ds;
}"""
CONSOLE = """
from django.db.models import Sum
from l2b.models.reuse import ReuseDay
for is_observed in (True, False):
    days = ReuseDay.objects.filter(kind="route", is_observed=is_observed)
    print(*days.aggregate(Sum("answers"), Sum("reused"), Sum("stale")).values())
"""


class Airline(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1
    price = call = 0

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        offer = {"routingIdentifier": "a", "adultPrice": self.price, "fromSegments": [{"carrier": "VJ"}]}
        body = json.dumps({"status": 0, "routings": [offer], "call": self.call}).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def trade(fares, places, key):
    """For each place and evaluation: its calls, those saved and the stale. A sale starts midway."""
    counts, started = defaultdict(lambda: defaultdict(Counter)), time.monotonic()
    for Airline.call in range((WARM_UP + MEASURED) * CALLS):
        time.sleep(max(started + Airline.call / CALLS * INTERVAL - time.monotonic(), 0))
        if Airline.call == (WARM_UP + MEASURED // 2) * CALLS:
            fares.start_a_sale()
        market, days = search = fares.search()
        Airline.price = fares.price(search, (time.monotonic() - started) / INTERVAL)
        day = datetime.now(UTC) + timedelta(days)
        body = json.dumps({"fromCity": f"M{market}", "toCity": "HAN", "fromDate": f"{day:%Y%m%d}"})
        for name, (connection, path) in places.items():
            connection.request("POST", path, body, {"Authorization": f"Bearer {key}"})
            answer = json.load(connection.getresponse())
            is_stale = answer["routings"][0]["adultPrice"] != Airline.price
            counts[name][Airline.call // CALLS].update(
                calls=1, saved=answer["call"] != Airline.call, stale=is_stale
            )
    return counts


def shares(by_evaluation, first=WARM_UP, length=MEASURED):
    total = sum((by_evaluation[each] for each in range(first, first + length)), Counter())
    return total["saved"] / total["calls"], total["stale"] / total["calls"]


def run(seed, airline_port):
    with whole_site(INTERVAL) as site:
        site.apply(CONFIGURATION, f"http://127.0.0.1:{airline_port}")
        port, locations = free_port(), "".join(CACHE % (each, airline_port, each) for each in LIFETIMES)
        server = (
            f"proxy_cache_path cache keys_zone=fares:9m; server {{ listen 127.0.0.1:{port}; {locations} }}"
        )
        (file := site.folder / "nginx.conf").write_text(NGINX % (TEMPORARY_PATHS, server))
        with subprocess.Popen([program("nginx"), "-p", site.folder, "-c", file, "-e", "stderr"]) as nginx:
            try:
                key = site.l2b("key", "ACME", "--env", "live")
                places = {
                    name: (HTTPConnection("127.0.0.1", site.port), path) for name, path in ROUTES.items()
                }
                places |= {each: (HTTPConnection("127.0.0.1", port), f"/{each}") for each in LIFETIMES}
                counts = trade(Fares(seed), places, key)
            finally:
                nginx.terminate()
        time.sleep(2 * INTERVAL)
        observed, shown = (list(map(float, line.split())) for line in site.python(CONSOLE).splitlines())
    saved, stale = shares(counts["on"])
    curve = sorted((shares(counts[each]) for each in LIFETIMES), key=lambda point: abs(point[0] - saved))
    slope, intercept = statistics.linear_regression(*zip(*curve[:2], strict=True))
    recovered = shares(counts["on"], WARM_UP + MEASURED // 2 + RECOVERY, RECOVERY)[1]
    whole = shares(counts["on"], 0, WARM_UP + MEASURED)
    figures = saved, stale, slope * saved + intercept, recovered, observed[1] / observed[0], whole[0]
    figures += observed[2] / observed[0], shown[2] / shown[0], whole[1]
    return seed, *(f"{each:.2%}" for each in figures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[301, 302])
    airline = ThreadingHTTPServer(("127.0.0.1", 0), Airline)
    threading.Thread(target=airline.serve_forever, daemon=True).start()
    header = ["Seed", "Saved", "Stale", "nginx's, at that saving", "Stale, 12 evaluations into the sale"]
    header += "From the start: saving forecast", "Saved", "Stale forecast", "Estimated", "True"
    table("Reuse for real", header, (run(seed, airline.server_port) for seed in parser.parse_args().seeds))


if __name__ == "__main__":
    main()
