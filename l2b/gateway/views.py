from typing import Any

from django.http import HttpRequest, HttpResponse
from rest_framework.request import Request

from l2b.counting import unrecognised
from l2b.embedding.drf import PartnerView
from l2b.embedding.drf import caller_of
from l2b.gate.endpoints import Endpoint
from l2b.gateway.forwarding import forward
from l2b.gateway.routing import Match, routes
from ratelimits.errors import Error, Refusal


class ForwardView(PartnerView):
    """Every listed route."""

    authentication_classes = []
    parser_classes = []

    @property
    def default_response_headers(self) -> dict[str, str]:
        return {}

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        """Only the gate calls this view, so nobody is left to authenticate, and nothing to negotiate."""

    def get(self, request: Request, route: Match) -> HttpResponse:
        sent = request._request
        return forward(sent, caller_of(sent), route.upstream, route.endpoint)

    post = put = patch = delete = head = options = get  # type: ignore[assignment]

    def handle_exception(self, exc: Exception) -> Any:
        # The gate renders refusals here, because it must know whether the call was sent.
        if isinstance(exc, Refusal):
            raise exc
        return super().handle_exception(exc)


def unlisted(request: HttpRequest) -> HttpResponse:
    """Whatever a partner calls that neither a route nor a view answers."""
    path = request.path_info
    unrecognised.unlisted_paths.note(f"{request.method} {path}")
    if methods := list(routes.current.methods_of(path)):
        response = Refusal(Error.METHOD_NOT_ALLOWED, f"Use {' or '.join(methods)} on this path.").response(
            request
        )
        response["Allow"] = ", ".join(methods)
        return response
    return Refusal(Error.NOT_FOUND, "There is no such endpoint. Check the path's spelling.").response(request)


unlisted.l2b_endpoint = Endpoint(metered=False)  # type: ignore[attr-defined]
unlisted.csrf_exempt = True  # type: ignore[attr-defined]
