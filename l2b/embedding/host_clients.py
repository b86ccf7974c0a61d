"""Finding the caller of a view that keeps the project's own DRF authentication.

DRF authenticates inside the view, which is too late for the gate, so the gate asks the view first.
"""

import time
from collections.abc import Callable, Mapping
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest, HttpResponse
from rest_framework.exceptions import NotAuthenticated
from rest_framework.request import Request

from l2b.embedding.authentication import BY_HOST
from ratelimits.auth.callers import Caller
from ratelimits.auth.keyring import keyring
from ratelimits.errors import Error, Refusal
from ratelimits.models import Environment

ClientName = str | tuple[str, str]  # a code, which means live, or a code and an environment


class NotLetIn(Exception):
    def __init__(self, response: HttpResponse) -> None:
        self.response = response


def identify(
    request: HttpRequest, client: Callable[[Any], Any], resolved: Any, args: Any, kwargs: Mapping[str, Any]
) -> Caller:
    return _caller_named(client(_authenticate(request, resolved, args, kwargs)), time.time())


def _authenticate(request: HttpRequest, resolved: Any, args: Any, kwargs: Mapping[str, Any]) -> Request:
    """Run the view's authentication and permissions. If they refuse, the answer is the view's own."""
    if not hasattr(resolved, "cls"):
        raise ImproperlyConfigured(f"`protect(client=...)` needs a DRF view, and {request.path} has none.")
    view = resolved.cls(**resolved.initkwargs)
    view.action_map = getattr(resolved, "actions", {})
    for method, action in view.action_map.items():
        setattr(view, method, getattr(view, action))
    view.setup(request, *args, **kwargs)
    view.request = view.initialize_request(request, *args, **kwargs)
    view.headers = view.default_response_headers
    view.check_throttles = lambda request: None  # they would count the call twice
    try:
        view.initial(view.request, *args, **kwargs)
        if view.request.successful_authenticator is None:
            raise NotAuthenticated
    except Exception as error:
        refused = view.finalize_response(view.request, view.handle_exception(error), *args, **kwargs)
        raise NotLetIn(refused) from error
    vars(request)[BY_HOST] = True
    authenticated: Request = view.request
    return authenticated


def _caller_named(name: ClientName | None, now: float) -> Caller:
    """Limits belong to keys, so the account's oldest working key stands for all such calls."""
    if not name:
        raise Refusal(Error.SCOPE_DENIED, "These credentials belong to no API client. Ask the operator.")
    code, environment = (name, Environment.LIVE.value) if isinstance(name, str) else name
    caller = _oldest_working(keyring.current, code, environment, now)
    if caller is None:
        caller = _oldest_working(keyring.refreshed_or_refuse(), code, environment, now)
    if caller is None:
        raise Refusal(
            Error.SCOPE_DENIED,
            f"The client {code} has no {environment} key to count its calls on. Ask the operator for one.",
        )
    return caller


# The keyring's latest copy, and its callers by account, oldest key first.
_index: tuple[object, dict[tuple[str, str], list[Caller]]] = (None, {})


def _oldest_working(callers: Any, code: str, environment: str, now: float) -> Caller | None:
    global _index
    indexed, by_account = _index
    if indexed is not callers:
        by_account = {}
        for caller in sorted(callers.values(), key=lambda caller: caller.key_id):
            by_account.setdefault((caller.client.lower(), caller.environment), []).append(caller)
        _index = callers, by_account
    candidates = by_account.get((code.lower(), environment), ())
    return next(
        (caller for caller in candidates if caller.expires_at is None or now < caller.expires_at), None
    )
