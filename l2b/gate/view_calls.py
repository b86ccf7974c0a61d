"""What only a call on a project's own view may need: typed path segments, OPTIONS, its authentication."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse

from l2b.embedding import host_clients
from l2b.embedding import decorators
from l2b.gate.call import Call
from l2b.gate.endpoints import Endpoint
from ratelimits.auth.callers import Caller


class ViewCall(Call):
    def __init__(
        self, request: HttpRequest, endpoint: Endpoint, view: Any, args: Any, kwargs: Mapping[str, Any]
    ) -> None:
        # Expressions know only JSON's types, and would find no reference or token in a UUID.
        path = {name: str(value) if isinstance(value, UUID) else value for name, value in kwargs.items()}
        super().__init__(request, endpoint, path)
        self.view = view
        self.args = args
        self.kwargs = kwargs

    def admit(self) -> HttpResponse | None:
        is_options = self.request.method == "OPTIONS"
        # A view that does not tell methods apart would do its real work for OPTIONS.
        if is_options and isinstance(self.endpoint, decorators.protect):
            return self._empty_options()
        try:
            answer = super().admit()
        except host_clients.NotLetIn as turned_away:
            answer = turned_away.response
        # A browser's preflight carries no credentials.
        if is_options and answer is not None and answer.status_code == 401 and decorators.class_of(self.view):
            return self._empty_options()
        return answer

    def identify(self) -> Caller:
        if self.endpoint.client is None:
            return super().identify()
        request = host_clients.authenticate(self.request, self.view, self.args, self.kwargs)
        return host_clients.caller_named(self.endpoint.client(request), self.now)

    def _empty_options(self) -> HttpResponse:
        response = HttpResponse(content_type="text/plain")
        if methods := decorators.handlers_of(self.view):
            response["Allow"] = ", ".join(methods)
        return response
