"""A server that answers 200 to anything, light enough never to be the bottleneck. It takes a port."""

import asyncio
import re
import sys
from contextlib import suppress

LENGTH = re.compile(rb"(?i)content-length: *(\d+)")


async def read_message(reader):
    """Returns its status, if it is a response."""
    head = await reader.readuntil(b"\r\n\r\n")
    await reader.readexactly(int(LENGTH.search(head)[1]))
    return head[9:12].decode()


async def serve(port, seconds=0):
    async def answer(reader, writer):
        with suppress(EOFError, OSError):
            while await read_message(reader):
                if seconds:
                    await asyncio.sleep(seconds)
                writer.write(b'HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n{"status":0}')

    await (await asyncio.start_server(answer, "127.0.0.1", port, backlog=4096)).serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(*map(int, sys.argv[1:])))
