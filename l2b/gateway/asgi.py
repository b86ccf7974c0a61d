"""ASGI middleware, in front of Django."""

import asyncio
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote

from l2b.gateway import unlisted
from l2b.gateway.deadlines import drop_peers_that_stop_reading
from l2b.gateway.driver import GatewayCall, Worker, to_the_end
from l2b.gateway.partner import Application, Receive, Scope, Send
from l2b.gateway.paths import is_reserved
from l2b.gateway.routing import routes
from ratelimits.core import background
from ratelimits.errors import Refusal


class Gateway:
    """Answers listed routes, and passes everything else to `application`."""

    def __init__(self, application: Application) -> None:
        self.application = application
        self.in_flight = 0
        self._has_served = False

    @cached_property
    def worker(self) -> Worker:
        return Worker()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        background.start()
        if not self._has_served:
            self._has_served = True
            drop_peers_that_stop_reading()
        self.in_flight += 1
        try:
            if scope["type"] != "http" or is_reserved(scope["method"], scope["path"]):
                return await self.application(scope, receive, send)
            raw_path = (scope.get("raw_path") or quote(scope["path"]).encode()).decode("latin-1")
            if not routes.is_loaded:
                with suppress(Refusal):
                    await self.worker.database.run(None, lambda: routes.current)
            match = None
            if routes.is_loaded:
                match = routes.current.find(scope["method"].upper(), raw_path) or unlisted.match(raw_path)
            if match is None:
                return await self.application(scope, receive, send)
            call = GatewayCall(self.worker, scope, receive, raw_path, match)
            if match.endpoint.is_vital or match.endpoint.honours_key:
                return await to_the_end(call.answer(send))
            return await call.answer(send)
        finally:
            self.in_flight -= 1

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        _ = self.worker
        await send({"type": "lifespan.startup.complete"})
        await receive()
        # A server waits only for callers who are still there, but a payment goes on without its caller.
        while self.in_flight:
            await asyncio.sleep(0.05)
        await asyncio.to_thread(background.finish)
        await send({"type": "lifespan.shutdown.complete"})
