"""The gate's driver for Django views."""

import asyncio
import contextvars
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from asgiref.sync import iscoroutinefunction, markcoroutinefunction, sync_to_async
from django.http import HttpRequest, HttpResponse

from l2b.embedding import decorators, fallbacks, host_clients
from l2b.formats.documents import media_type
from l2b.formats.messages import Reply
from l2b.gate import stages
from l2b.gate.django_messages import body_of, reply_of, request_of, response_of, tell_view_to_skip
from l2b.gate.endpoints import Endpoint
from l2b.gate.needs import Database, Enter, Fallback, Handler, Heavy, Need, ReadBody, Redis, Steps, Wait
from l2b.gate.settle import GateHeaders
from ratelimits.core import background
from ratelimits.core.database import return_to_pool
from ratelimits.core.redis import RedisUnavailable, request_redis
from ratelimits.errors import Refusal

# Where a request holds its call, from the moment its view is found marked until the gate has answered.
CALL = "_l2b_call"


class ViewCall:
    """The gate runs up to its handler in `process_view`, and on from there once the view has answered."""

    __slots__ = ("endpoint", "has_failed", "request", "steps", "waiting_for")

    steps: Steps[stages.Answer]

    def __init__(self, request: HttpRequest, endpoint: Endpoint) -> None:
        self.request = request
        self.endpoint = endpoint
        self.waiting_for: Handler | None = None
        self.has_failed = False

    def begin(self, view: Any, args: Any, kwargs: Mapping[str, Any]) -> HttpResponse | None:
        """The gate's own answer, or None if the view is to run."""
        request, endpoint, caller = self.request, self.endpoint, None
        is_options = request.method == "OPTIONS"
        # A view that does not tell methods apart would do its real work for OPTIONS.
        if is_options and isinstance(endpoint, decorators.protect):
            return decorators.empty_options(view)
        try:
            if endpoint.client:
                body_of(request)  # a permission that reads it must leave it for the view
                caller = host_clients.identify(request, endpoint.client, view, args, kwargs)
        except host_clients.NotLetIn as turned_away:
            response: HttpResponse | None = turned_away.response
        except Refusal as refusal:
            response = refusal.response(request)
        else:
            route = request.resolver_match.route if request.resolver_match else ""
            self.steps = stages.answer(request_of(request, route, kwargs), endpoint, caller)
            response = self._advance(None)
        # A browser's preflight carries no credentials.
        if is_options and response is not None and response.status_code == 401 and decorators.class_of(view):
            return decorators.empty_options(view)
        return response

    def end(self, response: HttpResponse) -> HttpResponse:
        if need := self.waiting_for:
            # A search's carriers must be counted, so a streamed document is gathered. Events are not.
            is_kept = need.is_kept or (
                response.streaming and self.endpoint.counts_looks and self._must_be_gathered(response)
            )
            self._advance(
                reply_of(response, is_read=need.is_read, is_kept=is_kept, has_failed=self.has_failed)
            )
        if self.request.method in ("GET", "HEAD"):
            # A site-wide cache or a CDN would otherwise hand one client's answer to anybody.
            response.headers.setdefault("Cache-Control", "private")
        return response

    def _must_be_gathered(self, response: HttpResponse) -> bool:
        kind = media_type(response.get("Content-Type", ""))[0]
        is_endless = kind == "text/event-stream" or kind.endswith(("ndjson", "jsonl", "json-seq"))
        return self.endpoint.response_carrier is not None and not (is_endless or "X-L2B-Carriers" in response)

    def _advance(self, result: Any) -> HttpResponse | None:
        steps = self.steps
        resume: Callable[[Any], Need] = steps.send
        while True:
            try:
                need = resume(result)
            except StopIteration as end:
                return self._respond(*end.value)
            if type(need) is Handler:
                self.waiting_for = need
                if self.endpoint.skips_in:
                    tell_view_to_skip(self.request, need.skipped)
                return None
            try:
                resume, result = steps.send, self._perform(need)
            except Exception as error:  # noqa: BLE001
                resume, result = steps.throw, error

    def _perform(self, need: Need) -> Any:
        if type(need) is Redis:
            try:
                return dict(
                    zip(need.commands, request_redis.exchange([*need.commands.values()]), strict=True)
                )
            except RedisUnavailable:
                return {}
        if type(need) is Enter:
            self.request.l2b = need.caller  # type: ignore[attr-defined]
        elif type(need) is ReadBody:
            return body_of(self.request)
        elif type(need) is Database:
            return_to_pool()
            return need.step()
        elif type(need) is Heavy:
            return need.step()
        elif type(need) is Wait:
            return_to_pool()
            with suppress(TimeoutError):
                return need.future.result(need.seconds)
        elif type(need) is Fallback and self.endpoint.fallback:
            response = fallbacks.call(self.endpoint.fallback, self.request)
            return None if response is None else reply_of(response, is_read=False)
        return None

    def _respond(self, reply: Reply, headers: GateHeaders) -> HttpResponse:
        response = response_of(reply, self.request)
        own = response.headers
        for name, value in headers:
            own[name] = value
        return response


class GateMiddleware:
    """Puts the gate in front of each marked view, and leaves the others alone.

    The gate runs outside the view, so its writes are never part of an ATOMIC_REQUESTS transaction.
    """

    sync_capable = async_capable = True

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        background.require_threads()
        self.get_response = get_response
        self.is_async = iscoroutinefunction(get_response)
        if self.is_async:
            markcoroutinefunction(self)
            # Otherwise Django would send every request, marked or not, through a thread.
            self.process_view = self._process_view_async  # type: ignore[method-assign,assignment]

    def __call__(self, request: HttpRequest) -> Any:
        background.start()
        if self.is_async:
            return self._outlast_a_hang_up(request)
        return _end(request, self.get_response(request))

    def process_view(
        self, request: HttpRequest, view: Any, args: Any, kwargs: Mapping[str, Any]
    ) -> HttpResponse | None:
        call = _call_on(request, view)
        return call.begin(view, args, kwargs) if call else None

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        call: ViewCall | None = vars(request).get(CALL)
        if call is None:
            return None
        call.has_failed = True
        return exception.response(request) if isinstance(exception, Refusal) else None

    # Under ASGI

    async def _process_view_async(
        self, request: HttpRequest, view: Any, args: Any, kwargs: Mapping[str, Any]
    ) -> HttpResponse | None:
        call = _call_on(request, view)
        return await sync_to_async(call.begin)(view, args, kwargs) if call else None

    async def _outlast_a_hang_up(self, request: HttpRequest) -> HttpResponse:
        """Django cancels a request whose client has gone, but cannot stop its view from placing the order.

        So a marked view's call runs to its end, and is settled, before the cancellation goes on.
        """
        context = contextvars.copy_context()
        answering = asyncio.create_task(self._answer_async(request), context=context)
        try:
            return await asyncio.shield(answering)
        except asyncio.CancelledError:
            if CALL not in vars(request):
                answering.cancel()
            await asyncio.wait([answering])
            raise
        finally:
            # Outer middleware sees what the view set, such as its language, as if there were no task.
            for variable, value in context.items():
                variable.set(value)

    async def _answer_async(self, request: HttpRequest) -> HttpResponse:
        response: HttpResponse = await self.get_response(request)
        return await sync_to_async(_end)(request, response) if CALL in vars(request) else response


def _call_on(request: HttpRequest, view: Any) -> ViewCall | None:
    endpoint = decorators.endpoint_of(view, request.method)
    if endpoint is None:
        return None
    call = request.__dict__[CALL] = ViewCall(request, endpoint)
    return call


def _end(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    call: ViewCall | None = request.__dict__.get(CALL)
    if call is None:
        return response
    try:
        return call.end(response)
    except BaseException:
        if call.waiting_for:
            call.steps.close()  # its stream broke, and others may be waiting for it
        raise
    finally:
        # The two refer to each other, and would otherwise hold both bodies until the collector runs.
        del request.__dict__[CALL]
