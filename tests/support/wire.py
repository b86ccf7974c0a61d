"""HTTP on raw sockets, with no library in between to tidy anything."""

import socket
import socketserver
import threading
from contextlib import suppress
from typing import NamedTuple


class Message(NamedTuple):
    start: bytes
    headers: list
    body: bytes = b""

    def encode(self, chunk_size=0):
        lines = [self.start, *(b"%b: %b" % pair for pair in self.headers)]
        if not chunk_size:
            return b"\r\n".join([*lines, b"Content-Length: %d" % len(self.body), b"", self.body])
        chunks = (self.body[at : at + chunk_size] for at in range(0, len(self.body), chunk_size))
        framed = b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""])
        return b"\r\n".join([*lines, b"Transfer-Encoding: chunked", b"", framed])

    @property
    def status(self):
        return int(self.start.split()[1])

    def values(self, name):
        return [value for key, value in self.headers if key.lower() == name.lower()]


def read_head(file):
    start = file.readline().rstrip(b"\r\n")
    if not start:
        raise EOFError
    lines = iter(lambda: file.readline().rstrip(b"\r\n"), b"")
    return Message(
        start, [(name, value.strip(b" \t")) for name, _, value in (line.partition(b":") for line in lines)]
    )


def read_message(file):
    head, body = read_head(file), b""
    if head.values(b"transfer-encoding"):
        while size := int(file.readline(), 16):
            body += file.read(size + 2)[:-2]
        file.readline()
    elif lengths := head.values(b"content-length"):
        body = file.read(int(lengths[0]))
    return head._replace(body=body)


def connect(port, sent):
    connection = socket.create_connection(("127.0.0.1", port), timeout=30)
    connection.sendall(sent)
    return connection


def ask(port, sent):
    with connect(port, sent) as connection, connection.makefile("rb") as file:
        return read_message(file)


class RawUpstream(socketserver.ThreadingTCPServer):
    """Set `reply` to bytes, or to a function that writes to the socket. It hangs up if that returns true."""

    daemon_threads, block_on_close, request_queue_size = True, False, 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.received, self.reply = [], Message(b"HTTP/1.1 200 OK", [], b'{"status":0}').encode()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(EOFError, OSError):
            while True:
                self.server.received.append(message := read_message(self.rfile))
                if not callable(reply := self.server.reply):
                    self.request.sendall(reply)
                elif reply(self.request, message):
                    return
