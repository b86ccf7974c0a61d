"""The test supplier's endpoints: each route of the presets, with the view that answers it."""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path

from l2b import presets
from l2b.counting import unrecognised
from l2b.gate.call import Call
from l2b.gate.endpoints import Endpoint
from l2b.sandbox.atlas import views as atlas
from l2b.sandbox.rest import views as rest
from ratelimits.errors import Error, Refusal

VIEWS = {
    view.route: view for module in (rest, atlas) for view in vars(module).values() if hasattr(view, "route")
}


class SandboxCall(Call):
    def _read_request(self) -> None:
        # Refused here, a live key has spent nothing, and nothing is counted or noted in its ledger.
        if not self.caller.is_sandbox:
            unrecognised.unlisted_paths.note(f"{self.request.method} {self.request.path_info}")
            message = "No live API is connected to this endpoint. Use a sandbox key, or ask the operator."
            raise Refusal(Error.NOT_FOUND, message)
        super()._read_request()


class Operation:
    csrf_exempt, login_required = True, False

    def __init__(self, route: dict[str, Any]) -> None:
        self.method, self.path = route.pop("method"), route.pop("path")
        self.endpoint = Endpoint(**route)
        self.view_type = VIEWS[f"{self.method} {self.path}"]
        self.view = self.as_view()
        # The gate commits its idempotency claim before the view runs, and a search before it is queued.
        self.url = self.url_to(transaction.non_atomic_requests(self))

    def as_view(self, **options: Any) -> Any:
        return self.view_type.as_view(http_method_names=[self.method.lower()], **options)

    def url_to(self, view: Callable[..., Any]) -> URLPattern:
        return path(self.path.removeprefix("/").replace("{", "<str:").replace("}", ">"), view)

    def __call__(self, request: HttpRequest, **parameters: str) -> HttpResponse:
        """The view of a path that no gateway route has taken."""
        if request.method == self.method:
            call: Call = SandboxCall(request, self.endpoint, parameters)
        else:
            call = Call(request, self.endpoint.uncharged, parameters)
        return call.run(lambda request: self.view(request, **parameters))


OPERATIONS = [Operation(route) for name in reversed(presets.NAMES) for route in presets.routes(name)]


def stand_in(request: HttpRequest) -> HttpResponse | None:
    """Answer a call that a gateway route has admitted, if the test supplier has its endpoint."""
    for operation in OPERATIONS:
        if request.method == operation.method and (match := operation.url.resolve(request.path_info[1:])):
            response: HttpResponse = operation.view(request, **match.kwargs)
            return response
    return None
