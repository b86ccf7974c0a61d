"""DRF authenticates inside the view, so it is handed the caller whom the gate has identified.

DRF imports its default authentication classes while it defines APIView, so this must import no view.
"""

from typing import Any

from django.contrib.auth.models import AnonymousUser
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from ratelimits.auth.callers import Caller

# Set on a request whose caller was found by the project's own authentication, not by a key.
BY_HOST = "_l2b_by_host"


class Partner(AnonymousUser):
    """A caller as `request.user`: authenticated, with no row in the user table and no permissions."""

    username: Any
    pk: Any

    def __init__(self, caller: Caller) -> None:
        self.username = caller.client
        self.pk = f"l2b:{caller.account_id}"  # DRF's throttles tell users apart by it

    def __str__(self) -> str:
        return str(self.username)

    @property
    def is_authenticated(self) -> bool:  # type: ignore[override]
        return True


class CallerAuthentication(BaseAuthentication):
    """Makes `request.auth` the caller. It passes over every view that the gate does not stand before."""

    def authenticate(self, request: Request) -> tuple[Any, Caller] | None:
        caller = getattr(request, "l2b", None)
        return None if caller is None or hasattr(request, BY_HOST) else (Partner(caller), caller)
