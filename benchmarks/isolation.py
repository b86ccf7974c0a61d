"""A payment while another partner misbehaves, and 10,000 callers on a slow upstream. It needs nginx."""

import asyncio
import gzip
import json
import multiprocessing
import resource
import statistics
import sys
import time
import uuid
from collections import Counter

import uvloop
from front import SEARCH, as_json, front, peak_megabytes
from harness import CORES, HERE, free_port, table
from receiver import read_message

SECONDS = 8
SLOW_SECONDS = 10
PLAN = {"rate_per_second": 50, "burst": 100}


def request(target, key, body, *headers, length=None):
    lines = [f"POST {target} HTTP/1.1", "Host: l2b", f"Authorization: Bearer {key}", "Accept-Encoding: gzip"]
    lines += ["Content-Type: application/json", f"Content-Length: {length or len(body)}", *headers]
    return "\r\n".join([*lines, "", ""]).encode() + body


async def crowd(port, messages, *, over, reads=True, until=0):
    """Each message on a connection of its own, spread over some seconds. Returns the statuses."""

    async def call(number, message):
        await asyncio.sleep(over * number / len(messages))
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=2**16)
            writer.write(message)
            status = await read_message(reader) if reads else await asyncio.sleep(until, "unread")
            writer.transport.abort()
        except (EOFError, OSError) as error:
            return type(error).__name__
        return status

    return Counter(await asyncio.gather(*(call(*each) for each in enumerate(messages))))


async def pay(port, key):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    times, failed, end = [], 0, time.perf_counter() + SECONDS
    while (started := time.perf_counter()) < end:
        order = uuid.uuid4().hex
        writer.write(
            request("/pay.do?reply=paid", key, as_json({"orderNo": order}), f"Idempotency-Key: {order}")
        )
        failed += await read_message(reader) != "200"
        times.append(time.perf_counter() - started)
        await asyncio.sleep(0.01)
    return times, failed


def misbehaviours(site):
    offers = [{"code": "VJ", "at": number % 9} for number in range(98_000)]
    order = gzip.compress(as_json({"sessionId": "s", "passengers": offers}))
    site.reply("huge", as_json({"routings": [uuid.uuid4().hex for _ in range(1_000_000)], "status": 0}))
    site.reply("inflating", as_json({"routings": [offers[0]] * 3_000_000, "status": 0}))
    search, ample = SEARCH.encode(), site.key("AMPLE")
    flood = request("/order.do", site.key("FLOOD", "sandbox"), order, "Content-Encoding: gzip")
    yield "None", [], {"over": 0}
    yield "300 sandbox orders a second, each 2 MB once inflated", [flood] * 300 * SECONDS, {"over": SECONDS}
    yield "2,048 searches hanging", [request("/slow.do", ample, search)] * 2048, {"over": 2}
    unread = {"reads": False, "until": SECONDS}
    yield (
        "2,060 stalled uploads",
        [request("/search.do", ample, b"{", length=999)] * 2060,
        {"over": 2} | unread,
    )
    huge = request("/search.do?reply=huge", site.key("UNREAD", **PLAN), search)
    yield "50 replies of 20 MB a second, none read", [huge] * 50 * SECONDS, {"over": SECONDS} | unread
    inflating = request("/search.do?reply=inflating", site.key("INFLATING", **PLAN), search)
    yield "60 replies a second that inflate to 60 MB", [inflating] * 60 * SECONDS, {"over": SECONDS}


def misbehave(port, messages, options):
    return uvloop.run(crowd(port, messages, **options))


def payments(site):
    key, quiet = site.key("PAYER"), None
    for name, messages, options in list(misbehaviours(site)):
        port, gateway = site.web()
        uvloop.run(crowd(port, [request("/pay.do?reply=paid", key, b'{"orderNo":"1"}')] * 10, over=1))
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(time.time)
            other = pool.apply_async(misbehave, [port, messages, options])
            times, failed = uvloop.run(pay(port, key))
            got = ", ".join(f"{count:,} × {status}" for status, count in sorted(other.get(120).items()))  # noqa: RUF001
        slowest = statistics.quantiles(times, n=100, method="inclusive")[98] * 1000
        quiet = quiet or slowest
        megabytes = max(peak_megabytes(gateway))
        gateway.stop()
        median = f"{statistics.median(times) * 1000:.0f} ms"
        yield (
            name,
            got,
            f"{len(times) - failed} of {len(times)}",
            median,
            f"{slowest - quiet:+.0f} ms",
            f"{megabytes} MB",
        )


def waiting(site):
    # Each call takes two sockets, and a process may be allowed no more than 20,000.
    workers = 1 if resource.getrlimit(resource.RLIMIT_NOFILE)[1] > 24_000 else 2
    calls = [request("/slow.do", site.key(f"C{number}"), SEARCH.encode()) for number in range(20)] * 500
    port, gateway = site.web(workers)
    time.sleep(3)
    statuses = uvloop.run(crowd(port, calls, over=SLOW_SECONDS * 0.7))
    yield workers, statuses.pop("200", 0), dict(statuses) or 0, f"{sum(peak_megabytes(gateway))} MB"


def main():
    with front() as site:
        from l2b.transfer import config

        slow = free_port()
        site.start(
            "The slow supplier",
            [sys.executable, HERE / "receiver.py", str(slow), str(SLOW_SECONDS)],
            slow,
            CORES[-1],
        )
        route = {
            "method": "POST",
            "path": "/slow.do",
            "upstream": "slow",
            "search": True,
            "success": "status == `0`",
        }
        config.apply(
            {
                "upstream": [{"name": "slow", "live_url": f"http://127.0.0.1:{slow}", "identity": "header"}],
                "route": [route],
            }
        )
        site.reply("paid", json.dumps({"status": 0, "airlines": ["VJ"]}).encode())
        header = [
            "Another partner has",
            "It gets",
            "Payments made",
            "Median",
            "99th percentile",
            "Worker's peak",
        ]
        table("A keyed payment, beside a quiet run", header, payments(site))
        table(
            "10,000 callers in 20 accounts, all waiting",
            ["Workers", "Answered", "Errors", "Peak memory"],
            waiting(site),
        )


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    main()
