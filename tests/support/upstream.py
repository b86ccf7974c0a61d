import gzip
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any, NamedTuple


class Received(NamedTuple):
    method: str
    path: str
    headers: Any
    body: bytes
    port: int  # the caller's, which tells one connection from another


class Reply(NamedTuple):
    body: Any = b"{}"  # bytes, or anything to send as JSON
    status: int = 200
    headers: Any = (("Content-Type", "application/json"),)


HANG_UP = object()


class Upstream(ThreadingHTTPServer):
    """An Atlas-style API on loopback. Each token starts with its carrier's code.

    Set `reply` to a Reply, to HANG_UP, or to a function from Received to either, to answer otherwise.
    """

    request_queue_size = 256
    block_on_close = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.keeps_alive = False
        self.received = []
        self.reply = None
        self.serial = count(1)
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.002], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def calls(self, path):
        return sum(received.path == path for received in self.received)

    def never_answer(self, received):
        self.closing.wait(30)
        return HANG_UP

    def atlas(self, received):
        request, serial = json.loads(received.body or "{}"), next(self.serial)

        def routing(carrier):
            return {
                "routingIdentifier": f"{carrier}-routing-{serial}",
                "fromSegments": [{"carrier": carrier}],
            }

        answer = {"status": request.get("fail", 0), "serial": serial}
        match received.path.partition("?")[0]:
            case "/search.do":
                answer["routings"] = [routing("VJ"), routing("5J")]
            case "/verify.do":
                carrier = request["routingIdentifier"][:2]
                answer |= {"sessionId": f"{carrier}-session-{serial}", "routing": routing(carrier)}
            case "/order.do":
                carrier = request["sessionId"][:2]
                answer |= {"orderNo": f"{carrier}-order-{serial}", "routing": routing(carrier)}
            case "/pay.do":
                answer |= {"orderNo": request["orderNo"], "airlines": [request["orderNo"][:2]]}
        if received.headers["Accept-Encoding"] == "gzip":
            headers = [("Content-Type", "application/json"), ("Content-Encoding", "gzip")]
            return Reply(gzip.compress(json.dumps(answer).encode()), headers=headers)
        return Reply(answer)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        received = Received(self.command, self.path, self.headers, body, self.client_address[1])
        self.server.received.append(received)
        reply = self.server.reply or self.server.atlas
        reply = reply(received) if callable(reply) else reply
        self.close_connection = reply is HANG_UP or not self.server.keeps_alive
        if reply is HANG_UP:
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        connection = "close" if self.close_connection else "keep-alive"
        for name, value in (*reply.headers, ("Content-Length", len(body)), ("Connection", connection)):
            self.send_header(name, value)
        with suppress(OSError):
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer  # noqa: N815

    def log_message(self, *args):
        pass
