import asyncio
import contextvars
from collections.abc import Callable, Mapping
from typing import Any

from asgiref.sync import iscoroutinefunction, markcoroutinefunction, sync_to_async
from django.http import HttpRequest, HttpResponse

from l2b.gate.call import Call
from l2b.embedding.decorators import endpoint_of
from l2b.gate.view_calls import ViewCall
from ratelimits.core import background
from ratelimits.errors import Refusal

# Where a request holds its call, from the moment its view is found marked until the gate has answered.
CALL = "_l2b_call"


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
        return _settle(request, self.get_response(request))

    def process_view(
        self, request: HttpRequest, view: Any, args: Any, kwargs: Mapping[str, Any]
    ) -> HttpResponse | None:
        call = _begin(request, view, args, kwargs)
        return call.admit() if call else None

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        call: Call | None = vars(request).get(CALL)
        if call is None:
            return None
        call.raised = True
        return exception.response(request) if isinstance(exception, Refusal) else None

    # Under ASGI

    async def _process_view_async(
        self, request: HttpRequest, view: Any, args: Any, kwargs: Mapping[str, Any]
    ) -> HttpResponse | None:
        call = _begin(request, view, args, kwargs)
        return await sync_to_async(call.admit)() if call else None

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
        return await sync_to_async(_settle)(request, response) if CALL in vars(request) else response


def _begin(request: HttpRequest, view: Any, args: Any, kwargs: Mapping[str, Any]) -> Call | None:
    endpoint = endpoint_of(view, request.method)
    if endpoint is None:
        return None
    if kwargs or endpoint.client or request.method == "OPTIONS":
        call: Call = ViewCall(request, endpoint, view, args, kwargs)
    else:
        call = Call(request, endpoint, kwargs)
    request.__dict__[CALL] = call
    return call


def _settle(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    call: Call | None = request.__dict__.get(CALL)
    if call is None:
        return response
    if request.method in ("GET", "HEAD"):
        # A site-wide cache or a CDN would otherwise hand one client's answer to anybody.
        response.headers.setdefault("Cache-Control", "private")
    try:
        return call.settle(response) if call.went_live else response
    finally:
        # The two refer to each other, and would otherwise hold both bodies until the collector runs.
        request.__dict__.pop(CALL, None)
