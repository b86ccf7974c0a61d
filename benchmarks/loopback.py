"""A supplier and a crowd of callers, both light enough to leave the gateway as the bottleneck.

Run as a script, it is the supplier: `/offers/4` answers with 4 kB, and `/offers/slow` takes two seconds.
"""

import asyncio
import json
import re
import sys
import time
from functools import cache

SLOW_SECONDS = 2
LENGTH = re.compile(rb"(?i)content-length: *(\d+)")


def offers(kilobytes):
    def offer(number):
        segments = [{"carrier": "VJ", "flightNumber": f"VJ{number}", "depTime": "202703101200", "cabin": "Y"}]
        return {"offerID": f"{number:0100}", "price": 58.5, "currency": "USD", "segments": segments}

    count = kilobytes * 1024 // len(json.dumps(offer(0)))
    return json.dumps({"status": 0, "msg": "success", "data": [offer(n) for n in range(count)]}).encode()


@cache
def reply(size):
    body = offers(4 if size == b"slow" else int(size))
    return b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (
        len(body),
        body,
    )


async def read_message(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    if length := LENGTH.search(head):
        await reader.readexactly(int(length[1]))
    else:
        while size := int(await reader.readline(), 16):
            await reader.readexactly(size + 2)
        await reader.readline()
    return head


async def supply(reader, writer):
    try:
        while True:
            size = (await read_message(reader)).split(b" ")[1].rpartition(b"/")[2]
            if size == b"slow":
                await asyncio.sleep(SLOW_SECONDS)
            writer.write(reply(size))
    except (EOFError, OSError):
        writer.close()


async def serve(port):
    async with await asyncio.start_server(supply, "127.0.0.1", port, backlog=4096) as server:
        await server.serve_forever()


def crowd(port, path, key, body, *, callers, seconds, ramp=0):
    """Each caller calls again and again on one connection. Returns every call's seconds, and the errors."""
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {key}\r\n"
    request = f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
    latencies, errors = [], []

    async def caller(number, deadline):
        await asyncio.sleep(ramp * number / callers)
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=2**20)
            while (started := time.perf_counter()) < deadline:
                writer.write(request)
                answer = await asyncio.wait_for(read_message(reader), 30)
                (latencies if answer[9:12] == b"200" else errors).append(time.perf_counter() - started)
            writer.close()
        except (EOFError, OSError) as error:
            errors.append(error)

    async def everyone():
        deadline = time.perf_counter() + seconds
        await asyncio.gather(*(caller(number, deadline) for number in range(callers)))

    asyncio.run(everyone())
    return latencies, errors


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
