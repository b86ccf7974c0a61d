"""The test supplier's endpoints: each route of the presets, with the view that answers it."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from l2b import presets
from l2b.gate.endpoints import Endpoint
from l2b.sandbox.atlas import views as atlas
from l2b.sandbox.rest import views as rest

VIEWS = {
    view.route: view for module in (rest, atlas) for view in vars(module).values() if hasattr(view, "route")
}


class Operation:
    def __init__(self, route: dict[str, Any]) -> None:
        self.method, self.path = route.pop("method"), route.pop("path")
        route.pop("summary", "")  # its view has one
        self.endpoint = Endpoint(**route)
        self.endpoint.handles_live = False
        self.view_type = VIEWS[f"{self.method} {self.path}"]
        self.view = self.as_view()
        self.view.l2b_endpoint, self.view.login_required = self.endpoint, False
        # A search is committed before it is queued.
        self.url = self.url_to(transaction.non_atomic_requests(self.view))

    def as_view(self, **options: Any) -> Any:
        return self.view_type.as_view(http_method_names=[self.method.lower()], **options)

    def url_to(self, view: Callable[..., Any]) -> URLPattern:
        return path(self.path.removeprefix("/").replace("{", "<str:").replace("}", ">"), view)


OPERATIONS = [
    Operation(route)
    for name in ("rest", "atlas")
    for route in presets.routes(name)
    if f"{route['method']} {route['path']}" in VIEWS
]


def stand_in(request: HttpRequest, raw_path: str) -> HttpResponse | None:
    """Answer a call that a gateway route has admitted, if the test supplier has its endpoint."""
    segments = (quote(unquote(segment), safe="") for segment in raw_path[1:].split("/"))
    escaped = "/".join(segments)  # so that a slash inside a segment stays there
    for operation in OPERATIONS:
        if request.method == operation.method and (match := operation.url.resolve(escaped)):
            arguments = {name: unquote(value) for name, value in match.kwargs.items()}
            response: HttpResponse = operation.view(request, **arguments)
            return response
    return None
