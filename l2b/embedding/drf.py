"""The base of L2B's own DRF views."""

from collections.abc import Iterator
from typing import Any, NoReturn

from django.http import HttpRequest
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.permissions import BasePermission
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.settings import api_settings
from rest_framework.views import APIView

from l2b.embedding.authentication import CallerAuthentication
from ratelimits.auth.callers import Caller
from ratelimits.core.database_health import DATABASE_OUTAGE, database_unavailable
from ratelimits.errors import Error, Refusal


def caller_of(request: HttpRequest | Request) -> Caller:
    caller: Caller = request.l2b  # type: ignore[union-attr]
    return caller


def problems_in(errors: Any, place: str = "") -> Iterator[str]:
    """A serializer's nested errors, as lines such as `bookings[2].reference: This field is required.`"""
    if isinstance(errors, str):
        yield f"{place.removeprefix('.')}: {errors}" if place else errors
        return
    for key, inner in errors.items() if isinstance(errors, dict) else enumerate(errors):
        if isinstance(inner, str) or key == api_settings.NON_FIELD_ERRORS_KEY:
            yield from problems_in(inner, place)
        else:
            yield from problems_in(inner, f"{place}[{key}]" if isinstance(key, int) else f"{place}.{key}")


class PassedTheGate(BasePermission):
    """Keeps a view closed if the middleware is missing."""

    def has_permission(self, request: Request, view: APIView) -> bool:
        return isinstance(request.auth, Caller)


class AlwaysJSON(DefaultContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


class PartnerView(APIView):
    """L2B's own endpoints, which must not depend on a host project's DRF defaults."""

    authentication_classes = [CallerAuthentication]
    permission_classes = [PassedTheGate]
    throttle_classes = []
    renderer_classes = [JSONRenderer]
    content_negotiation_class = AlwaysJSON
    versioning_class = None

    def http_method_not_allowed(self, request: HttpRequest, *args: Any, **kwargs: Any) -> NoReturn:
        raise Refusal(Error.METHOD_NOT_ALLOWED, f"Use {' or '.join(self.allowed_methods)} on this path.")

    def handle_exception(self, exc: Exception) -> Any:
        if isinstance(exc, DATABASE_OUTAGE):
            exc = database_unavailable()
        return exc.response(self.request) if isinstance(exc, Refusal) else super().handle_exception(exc)
