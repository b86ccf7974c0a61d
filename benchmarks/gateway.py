"""Calls a second through the gateway, taking turns with release 0.1.0 and nginx. It needs wrk and nginx."""

import argparse
import json
import re
import statistics
import subprocess
import time

from front import SEARCH, UNCOUNTED, as_json, front, program, routing, search_of
from harness import CORES, HERE, table

RELEASED = "dadcc96"
PROXY = """upstream supplier { server 127.0.0.1:%d; keepalive 256; }
server {
    listen 127.0.0.1:%d;
    location / { proxy_pass http://supplier; proxy_http_version 1.1; proxy_set_header Connection ""; }
}"""


def rate(script, url, key, callers, seconds, content_type="application/json"):
    headers = [
        f"Authorization: Bearer {key}",
        f"Content-Type: {content_type}",
        "Accept-Encoding: gzip",
        "Accept: */*",
    ]
    command = [program("wrk"), "-t1", f"-c{callers}", f"-d{seconds}s", "--timeout", "9s", "-s", script, url]
    printed = subprocess.check_output([*command, *(f"-H{header}" for header in headers)], text=True)
    assert "Non-2xx" not in printed, printed
    assert "Socket errors" not in printed, printed
    time.sleep(0.3)  # for the calls that were cut off
    return float(re.search(r"Requests/sec:\s+(\S+)", printed)[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--callers", type=int, nargs="+", default=[64, 8])
    options = parser.parse_args()
    with front() as site:
        (old := site.folder / RELEASED).mkdir()
        archive = subprocess.check_output(["git", "archive", RELEASED], cwd=HERE.parent)
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        offer = routing(0)
        site.reply("small", as_json(search_of(9_000)))
        site.reply("large", as_json(search_of(1_000_000)))
        site.reply("verify", as_json({"sessionId": "s" * 36, "routing": offer, "status": 0}))
        calls = {
            "9 kB searches": ("/search.do?reply=small", SEARCH),
            "Verifies with a token": (
                "/verify.do?reply=verify",
                json.dumps({"routingIdentifier": offer["routingIdentifier"]}),
            ),
            "1 MB searches": ("/search.do?reply=large", SEARCH),
        }
        key, script = site.key("ACME"), site.folder / "call.lua"
        released, now = site.web(source=old)[0], site.web()[0]
        nginx = site.nginx(lambda port: PROXY % (site.supplier, port), CORES[0])

        def row(name, callers):
            target, body = calls[name]
            script.write_text(f"wrk.method = 'POST'\nwrk.body = [[{body}]]")
            # That release's preset read no carriers from a search, so it must not be timed reading them.
            uncounted = target.replace("/search.do", UNCOUNTED)
            places = [(released, uncounted), (now, target), (now, uncounted), (nginx, target)]
            urls = [f"http://127.0.0.1:{port}{path}" for port, path in places]
            rounds = [
                [rate(script, url, key, callers, seconds) for url in urls]
                for seconds in [1] + [2] * options.rounds
            ]
            before, after, plain, limit = map(statistics.median, zip(*rounds[1:], strict=True))
            ratios = f"{after / before:.2f}x", f"{plain / before:.2f}x"
            return name, callers, f"{before:,.0f}", f"{after:,.0f}", *ratios, f"{limit:,.0f}"

        rows = (row(name, callers) for callers in options.callers for name in calls)
        header = ["Call", "Callers", "0.1.0", "Now", "Ratio", "Without carriers", "nginx"]
        table("Calls a second on one core", header, rows)


if __name__ == "__main__":
    main()
