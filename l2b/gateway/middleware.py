from collections.abc import Callable
from urllib.parse import quote

from django.http import HttpRequest, HttpResponse

from l2b.gateway.paths import is_reserved
from l2b.gateway.routing import routes
from ratelimits.errors import Error, Refusal

NEEDS_ASGI = "Gateway routes need ASGI. The operator must serve l2b.site.asgi:application. Nothing was sent."


class MissedRouteMiddleware:
    """Refuses a route that got past the gateway, which the test supplier might otherwise answer.

    That happens under WSGI, and in a worker that cannot load its routes.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        method, path = request.method or "", request.path_info
        try:
            if not is_reserved(method, path) and routes.current.find(method, quote(path)):
                raise Refusal(Error.SERVICE_UNAVAILABLE, NEEDS_ASGI)
        except Refusal as refusal:
            return refusal.response(request)
        return self.get_response(request)
