"""Django's test client, with the gateway's ASGI application in front, as in a real worker."""

import asyncio
import threading
from functools import cache
from urllib.parse import quote, unquote, urlsplit

import uvloop
from django.http import HttpResponse
from django.test import Client

from l2b.gateway.asgi import Gateway


class ForDjango(Exception):
    """The test's own thread then calls Django, and so sees its queries and its exceptions."""


async def _not_a_route(scope, receive, send):
    raise ForDjango


gateway = Gateway(_not_a_route)


@cache
def _loop():
    loop = uvloop.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def call(application, scope, body=b""):
    """The response, with its headers as they were sent in `raw_headers`."""
    sent = []

    async def receive():
        return {"type": "http.request", "body": body}

    async def send(message):
        sent.append(message)

    asyncio.run_coroutine_threadsafe(application(scope, receive, send), _loop()).result()
    response = HttpResponse(b"".join(each.get("body", b"") for each in sent[1:]), status=sent[0]["status"])
    del response["Content-Type"]
    response.wsgi_request, response.raw_headers = None, sent[0]["headers"]
    for name, value in ((name.decode(), value.decode("latin-1")) for name, value in response.raw_headers):
        response[name] = f"{response[name]}, {value}" if name in response else value
    return response


def scope_of(environ):
    raw_path = quote(environ["RAW_PATH"], safe="".join(map(chr, range(33, 127))))
    headers = [
        (name.removeprefix("HTTP_").replace("_", "-").lower().encode(), str(value).encode("latin-1"))
        for name, value in environ.items()
        if name.startswith(("HTTP_", "CONTENT_")) and (value or name != "HTTP_COOKIE")
    ]
    return {
        "type": "http",
        "method": environ["REQUEST_METHOD"],
        "path": unquote(raw_path),
        "raw_path": raw_path.encode(),
        "query_string": environ.get("QUERY_STRING", "").encode("latin-1"),
        "headers": headers,
        "client": (environ["REMOTE_ADDR"], 50000),
    }


class GatewayClient(Client):
    def __init__(self, **options):
        super().__init__(**options)
        self.django, self.handler = self.handler, self._handle

    def generic(self, method, path, *arguments, **options):
        return super().generic(method, path, *arguments, RAW_PATH=urlsplit(str(path)).path, **options)

    def _handle(self, environ):
        body = environ["wsgi.input"].read()
        environ["wsgi.input"] = type(environ["wsgi.input"])(body)
        try:
            return call(gateway, scope_of(environ), body)
        except ForDjango:
            return self.django(environ)
