"""The gate's driver for gateway routes."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, TypeVar

from django.apps import apps
from django.http import HttpRequest, HttpResponse

from l2b.formats.messages import Reply, Request
from l2b.formats.requests import HEAVY_BYTES, RequestBody, may_be_heavy
from l2b.gate import stages
from l2b.gate.django_messages import headers_of, reply_of
from l2b.gate.needs import Database, Enter, Handler, Heavy, Need, ReadBody, Redis, Steps, Wait
from l2b.gate.settle import GateHeaders
from l2b.gateway import forwarding, partner, unlisted
from l2b.gateway.budgets import Budgets, Holder, Place
from l2b.gateway.client import Client, Response
from l2b.gateway.deadlines import Deadlines
from l2b.gateway.error_templates import ErrorTemplate
from l2b.gateway.lanes import ComputingLane, Lane
from l2b.gateway.partner import Receive, Scope, Send
from l2b.gateway.routing import Match
from l2b.monitoring import traffic
from l2b.monitoring.traces import Trace, current_trace
from ratelimits.auth.callers import Caller
from ratelimits.core.addresses import client_address
from ratelimits.core.redis import request_redis
from ratelimits.core.redis.batching import Batcher
from ratelimits.errors import Error, NotSent, Refusal, unexpected_failure

logger = logging.getLogger("l2b.gateway")

T = TypeVar("T")


class Worker:
    """What the calls on one event loop share."""

    def __init__(self) -> None:
        self.redis, self.client, self.budgets = Batcher(request_redis), Client(), Budgets()
        self.deadlines = Deadlines()
        self.database = Lane("database", threads=128, per_account=16)
        self.reading = ComputingLane("reading")
        self.sandbox = Lane("sandbox", threads=128, per_account=32)


class GatewayCall:
    """One call on a route. It performs what the gate needs, and gives back all that the call held."""

    def __init__(self, worker: Worker, scope: Scope, receive: Receive, raw_path: str, match: Match) -> None:
        self.worker, self.scope, self.receive, self.match = worker, scope, receive, match
        self.request = Request(
            scope["method"].upper(),
            scope["path"],
            raw_path,
            match.route,
            match.parameters,
            partner.meta_of(scope),
        )
        self.trace = Trace(scope["method"], scope["path"], match.route)
        self.endpoint = match.endpoint  # until the gate chooses among those on one URL
        self.caller: Caller | None = None
        self.holder: Holder | None = None
        self.place: Place | None = None
        self.body: bytes | None = None
        self.has_asked_for_body = False
        self.stream: Response | None = None

    async def answer(self, send: Send) -> None:
        outside = current_trace.set(self.trace)
        try:
            try:
                reply, added = await self._drive(stages.answer(self.request, self.match.endpoint))
            except Exception:
                logger.exception("The gateway failed.")
                reply, added = Reply.refusing(unexpected_failure()), ()
            await self._send(send, reply, added)
        finally:
            current_trace.reset(outside)
            if self.stream:
                self.stream.close()
            if self.place:
                self.place.leave()

    async def _drive(self, steps: Steps[stages.Answer], result: Any = None) -> stages.Answer:
        worker = self.worker
        resume: Callable[[Any], Need] = steps.send
        while True:
            try:
                need = resume(result)
            except StopIteration as end:
                answer: stages.Answer = end.value
                return answer
            resume = steps.send
            try:
                if type(need) is Redis:
                    replies = await worker.redis.exchange(need.commands.values())
                    result = dict(zip(need.commands, replies, strict=True)) if replies else {}
                elif type(need) is Enter:
                    self._enter(need)
                    result = None
                elif type(need) is ReadBody:
                    result = await self._read_body()
                elif type(need) is Handler:
                    if need.is_awaited:
                        break
                    result = await self._handle(need)
                elif type(need) is Database:
                    result = await worker.database.run(self.holder, need.step)
                elif type(need) is Heavy:
                    result = await worker.reading.run(self.holder, need.step)
                elif type(need) is Wait:
                    result = await _waited(need)
            except Exception as error:  # noqa: BLE001
                resume, result = steps.throw, error
        return await to_the_end(self._drive_from(need, steps))

    async def _drive_from(self, need: Handler, steps: Steps[stages.Answer]) -> stages.Answer:
        return await self._drive(steps, await self._handle(need))

    def _enter(self, need: Enter) -> None:
        self.caller, self.endpoint, self.trace.client = need.caller, need.endpoint, need.caller.client
        self.holder = Holder(need.caller.account_id, need.endpoint.is_vital and not need.caller.is_sandbox)
        self._take_place(self.holder)

    def _take_place(self, holder: Holder) -> Place:
        if self.place:
            self.place.leave()
            self.place = None
        place = self.place = Place(self.worker.budgets, holder, partner.weight_of(self.scope))
        if self.body:
            place.take(len(self.body), or_refuse=False)
        return place

    async def _read_body(self) -> bytes:
        if self.body is None:
            self.has_asked_for_body = True
            # A signed call's body is read before anyone knows whose it is.
            place = self.place or self._take_place(self._unverified())
            self.body = await partner.read_body(self.request.meta, self.receive, place, self.worker.deadlines)
        return self.body

    def _unverified(self) -> Holder:
        meta = self.request.meta
        return Holder((client_address(meta), meta.get("HTTP_X_KEY_ID")), self.match.endpoint.is_vital)

    async def _handle(self, need: Handler) -> Reply:
        try:
            return await self._forward(need)
        except Refusal as refusal:
            return Reply.refusing(refusal)
        except Exception:
            logger.exception("The gateway failed to forward a call.")
            return Reply.refusing(unexpected_failure())

    async def _forward(self, need: Handler) -> Reply:
        request, match, worker, body = self.request, self.match, self.worker, self.body or b""
        endpoint, target = self.endpoint, match.target
        if target.live is None or self.caller is None or self.place is None:
            raise unlisted.refusal(request.method, request.raw_path)
        if (to := target.sandbox if self.caller.is_sandbox else target.live) is None:
            lane = worker.reading if RequestBody(body, request.meta).is_heavy else worker.sandbox
            ask = partial(_ask_test_supplier, self._django_request(), match.without_prefix(request.raw_path))
            return await lane.run(self.holder, ask)
        sent = forwarding.wire(
            self.scope, request, body, match, endpoint, self.caller, to, self.trace.id, need.skipped
        )
        reply = await forwarding.forward(
            worker.client, to, sent, request, match.prefix, endpoint, need, self.place
        )
        self.stream = reply.source
        return reply

    def _django_request(self) -> HttpRequest:
        request = partner.django_request(self.scope, self.body or b"")
        vars(request).update({"id": self.trace.id} | ({"l2b": self.caller} if self.caller else {}))
        return request

    async def _render(self, refusal: Refusal) -> HttpResponse:
        if template := self.match.target.errors:
            response = refusal.with_headers(await self._fill_in(template, refusal))
        else:
            response = refusal.response(self._django_request())
        if refusal.http_status == 401 and self.endpoint.format == "xml":
            # Java's and .NET's SOAP clients send a password only when asked.
            response["WWW-Authenticate"] = 'Basic realm="API", Bearer'
        return response

    async def _fill_in(self, template: ErrorTemplate, refusal: Refusal) -> HttpResponse:
        """It may quote the request. A refusal must stay cheap, so a large one is not read for that."""
        meta = self.request.meta
        if template.reads_body and not (self.has_asked_for_body or may_be_heavy(meta)):
            with suppress(Refusal):
                await self._read_body()
        body = RequestBody((self.body or b"")[:HEAVY_BYTES], meta)
        render = partial(template.render, refusal, self.request, body, self.trace.id)
        return await self.worker.reading.run(self.holder, render) if body.is_heavy else render()

    async def _send(self, send: Send, reply: Reply, added: GateHeaders) -> None:
        status, headers, body = reply.sent_status, [*reply.headers], reply.body
        if reply.refusal and body is None:
            response = await self._render(reply.refusal)
            status, headers, body = response.status_code, [*headers_of(response)], response.content
        if body is not None and status not in (204, 304) and self.request.method != "HEAD":
            headers = [pair for pair in headers if pair[0] not in (b"content-length", b"x-request-id")]
            headers.append((b"content-length", b"%d" % len(body)))
        headers += map(_encoded, added)
        headers.append((b"x-request-id", self.trace.id.encode()))
        traffic.note(self.trace, status, dict(added))
        if self.place and len(body or b"") > partner.PIECE_BYTES:
            self.place.hold_at_least(len(body or b""))  # a stored result has not been counted yet
        if self.stream and reply.source is self.stream:
            await partner.send_as_it_comes(send, status, headers, self.stream)
        else:
            await partner.send_whole(send, status, headers, body or b"")


async def to_the_end(answering: Coroutine[Any, Any, T]) -> T:
    """Some servers cancel a call whose caller has hung up, but the upstream goes on with it."""
    task = asyncio.create_task(answering)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise


async def _waited(need: Wait) -> Any:
    with suppress(TimeoutError):
        return await asyncio.wait_for(asyncio.wrap_future(need.future), need.seconds)


@lru_cache(maxsize=1024)
def _encoded(header: tuple[str, str]) -> tuple[bytes, bytes]:
    return header[0].lower().encode(), header[1].encode()


def _ask_test_supplier(request: HttpRequest, raw_path: str) -> Reply:
    if apps.is_installed("l2b.sandbox"):
        from l2b.sandbox.routing import stand_in

        if (response := stand_in(request, raw_path)) is not None:
            return reply_of(response)
    raise NotSent(Error.SERVICE_UNAVAILABLE, "This endpoint has no sandbox. Ask the operator to add one.")
