from collections.abc import Callable, Mapping
from typing import Any

from django.http import HttpRequest, HttpResponse

from l2b.gate.call import Call
from l2b.gate.marks import endpoint_of
from ratelimits import housekeeping


class GateMiddleware:
    """Puts the gate in front of each view that has an `l2b_endpoint`, and leaves the others alone."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        housekeeping.start()

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        call: Call | None = request.__dict__.pop("_l2b_call", None)
        return response if call is None else call.settle(response)

    def process_view(
        self, request: HttpRequest, view: Any, args: Any, kwargs: Mapping[str, Any]
    ) -> HttpResponse | None:
        endpoint = endpoint_of(view, request.method or "")
        if endpoint is None:
            return None
        call = Call(request, endpoint, kwargs)
        answer = call.admit()
        if answer is None:
            request.__dict__["_l2b_call"] = call
        return answer
