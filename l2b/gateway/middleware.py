from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from l2b.gate.call import Call
from l2b.gateway.paths import RESERVED
from l2b.gateway.routing import routes
from l2b.gateway.views import ForwardView
from ratelimits.core import background
from ratelimits.errors import Refusal


class GatewayMiddleware:
    """Answers listed routes. Put it first, and they skip the middleware that only browsers need."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        background.require_threads()
        self.get_response = get_response
        self.view = ForwardView.as_view()

    def __call__(self, request: HttpRequest) -> HttpResponse:
        background.start()
        path = request.path_info
        try:
            match = None if RESERVED.match(path) else routes.current.find(request.method or "", path)
        except Refusal as refusal:
            return refusal.response(request)
        if match is None:
            return self.get_response(request)
        call = Call(request, match.endpoint, match.parameters)
        return call.run(lambda request: self.view(request, route=match))
