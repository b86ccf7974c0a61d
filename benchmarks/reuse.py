"""Searches a second with reuse off, observed and on, and a crowd of identical ones. It needs wrk."""

import argparse
import asyncio
import statistics
import time

from front import SEARCH, as_json, front, search_of
from gateway import rate
from harness import free_port, table

MODES = ("off", "observe", "on")
CROWD = 500
# wrk's scripts, which put a number in place of SGN.
TRAFFIC = {
    "The same search": "",
    "1,000 searches, Zipf": "math.floor(1000 ^ math.random())",
    "No repeat": "math.random(1e12)",
}
VARIED = """
math.randomseed(os.time())
function request() return wrk.format(nil, nil, nil, (string.gsub(wrk.body, 'SGN', %s))) end
"""


def add_routes(**upstream):
    from l2b import presets
    from l2b.transfer import config

    (search,) = (route for route in presets.routes("atlas") if route["path"] == "/search.do")
    name = upstream.get("name", "atlas")
    routes = [search | {"path": f"/{name}/{mode}", "upstream": name, "reuse": mode} for mode in MODES]
    config.apply({"upstream": [upstream] if upstream else [], "route": routes})


def rates(site, port, key, rounds):
    script = site.folder / "call.lua"
    for size, bytes_ in (("9 kB", 9_000), ("1 MB", 1_000_000)):
        site.reply(str(bytes_), as_json(search_of(bytes_)))
        urls = [f"http://127.0.0.1:{port}/atlas/{mode}?reply={bytes_}" for mode in MODES]
        for traffic, number in TRAFFIC.items():
            script.write_text(f"wrk.method = 'POST'\nwrk.body = [[{SEARCH}]]" + (number and VARIED % number))
            samples = [[rate(script, url, key, 64, 2) for url in urls] for _ in range(rounds + 1)]
            off, *others = map(statistics.median, zip(*samples[1:], strict=True))
            yield size, traffic, f"{off:,.0f}", *(f"{each / off:.2f}x" for each in others)


async def crowd(ports, key, slow_port):
    """The live calls, the answers, and how long after the upstream's the last came."""
    answered_at = []

    async def airline(reader, writer):
        await reader.readuntil(b"}")
        await asyncio.sleep(2)
        body = as_json(search_of(9_000))
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        answered_at.append(time.monotonic())
        writer.close()

    async def search(port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        head = f"POST /slow/on HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {key}\r\n"
        writer.write(f"{head}Connection: close\r\nContent-Length: {len(SEARCH)}\r\n\r\n{SEARCH}".encode())
        answer = await reader.read()
        writer.close()
        return answer.startswith(b"HTTP/1.1 200")

    async with await asyncio.start_server(airline, "127.0.0.1", slow_port):
        answers = await asyncio.gather(*(search(ports[each % 2]) for each in range(CROWD)))
    return len(answered_at), sum(answers), f"{(time.monotonic() - answered_at[0]) * 1000:.0f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds, slow_port = parser.parse_args().rounds, free_port()
    with front() as site:
        add_routes()
        add_routes(name="slow", live_url=f"http://127.0.0.1:{slow_port}", identity="header")
        key, (port, _) = site.key("ACME"), site.web()
        table("Searches a second on one core", ["Reply", "Traffic", *MODES], rates(site, port, key, rounds))
        row = asyncio.run(crowd([port, site.web()[0]], key, slow_port))
        table(f"{CROWD} identical searches on two nodes", ["Live calls", "Answers", "The last waits"], [row])


if __name__ == "__main__":
    main()
