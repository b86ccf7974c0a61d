"""How a project marks its own views, and how the middleware finds the mark."""

import inspect
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

from asgiref.sync import iscoroutinefunction, markcoroutinefunction
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpResponse
from django.views import View
from rest_framework.views import APIView

from l2b.evaluation import actions
from l2b.gate.endpoints import Endpoint
from l2b.models.route_settings import check_expressions
from ratelimits.models import Environment

Marked = TypeVar("Marked", bound=Callable[..., Any])

MARK = "l2b_endpoint"


class protect(Endpoint):  # noqa: N801
    """Puts the gate in front of a view function, a view class, a method or a ViewSet action.

    Use it as a decorator, or as a class's `l2b_endpoint`. It takes a route's settings, and:

    sandbox:  the view handles sandbox keys. Otherwise they are refused.
    skips_carriers: a search leaves out the carriers in its request's X-L2B-Skip-Carriers.
    fallback: called like the view, in CONTROL, when L2B has kept no result. Returns a response or None.
    client:   names the client of a request that the view's own DRF authentication has let in.
    """

    def __init__(
        self,
        *,
        sandbox: bool = False,
        skips_carriers: bool = False,
        fallback: Callable[..., Any] | None = None,
        client: Callable[[Any], Any] | None = None,
        **route: Any,
    ) -> None:
        check_expressions(route | {"search_when": route.get("search")})
        super().__init__(**route)
        self.handles_sandbox = sandbox
        self.skips_in = Environment.values if skips_carriers else ()
        self.fallback = fallback
        self.client = client
        actions.of_views.add((self.action, self.commits))

    def __call__(self, view: Marked) -> Marked:
        if isinstance(view, type):
            self.__set_name__(view, MARK)
            return cast(Marked, view)

        @wraps(view)
        def protected(*args: Any, **kwargs: Any) -> Any:
            if not hasattr(args[1] if isinstance(args[0], View) else args[0], "l2b"):
                raise _not_gated(view)
            return view(*args, **kwargs)

        vars(protected).update(_NEEDS_NO_COOKIE, l2b_endpoint=self)
        return cast(Marked, markcoroutinefunction(protected) if iscoroutinefunction(view) else protected)

    def __set_name__(self, owner: Any, name: str) -> None:
        own_dispatch = vars(owner).get("dispatch")

        def dispatch(view: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
            if not hasattr(request, "l2b") and view.l2b_endpoint is not None:
                raise _not_gated(owner)
            proceed = own_dispatch.__get__(view) if own_dispatch else super(owner, view).dispatch  # type: ignore[misc]
            return proceed(request, *args, **kwargs)

        # Django reads decorators' flags, such as `non_atomic_requests`, from `dispatch`.
        vars(dispatch).update(getattr(getattr(owner, "dispatch", None), "__dict__", {}), **_NEEDS_NO_COOKIE)
        owner.dispatch, owner.l2b_endpoint = dispatch, self


_NEEDS_NO_COOKIE = {"csrf_exempt": True, "login_required": False}


def _not_gated(view: Any) -> ImproperlyConfigured:
    """Servers run no system checks, so a view stays closed by itself if the gate has not seen the call."""
    return ImproperlyConfigured(
        f"{view.__module__}.{view.__name__} is marked with `protect`, but the gate did not see this "
        "call. Add 'l2b.gate.middleware.GateMiddleware' to MIDDLEWARE, and mark any method that "
        "overrides a marked one."
    )


@lru_cache(maxsize=4096)
def endpoint_of(view: Any, method: str) -> Endpoint | None:
    """What applies to this HTTP method of a resolved view. A method's mark outranks its class's."""
    whole: Endpoint | None = getattr(view, MARK, None) or getattr(class_of(view), MARK, None)
    own = {
        name: getattr(handler, MARK, None) or getattr(_under_api_view(handler), MARK, whole)
        for name, handler in handlers_of(view).items()
        if handler not in (View.options, APIView.options)
    }
    # A function, or a class that answers in `dispatch`, may do its real work whatever the method.
    if not own or method in own:
        return own.get(method, whole)
    # OPTIONS describes the marked methods, so it admits the callers that they do.
    closest = whole or (next(filter(None, own.values()), None) if method == "OPTIONS" else None)
    return closest and closest.uncharged


def class_of(view: Any) -> Any:
    return getattr(view, "cls", None) or getattr(view, "view_class", None)


def handlers_of(view: Any) -> dict[str, Any]:
    """A class-based view's methods, by the HTTP method that each answers."""
    if (view_class := class_of(view)) is None:
        return {}
    options = getattr(view, "initkwargs", None) or getattr(view, "view_initkwargs", {})
    methods = getattr(view, "actions", None) or {}

    def find(name: str) -> Any:
        handler = getattr(view_class, methods.get(name, name), None)
        return find("get") if handler is None and name == "head" else handler

    allowed = options.get("http_method_names", view_class.http_method_names)
    return {name.upper(): handler for name in allowed if (handler := find(name))}


def empty_options(view: Any) -> HttpResponse:
    response = HttpResponse(content_type="text/plain")
    if methods := handlers_of(view):
        response["Allow"] = ", ".join(methods)
    return response


def _under_api_view(handler: Any) -> Any:
    """`@api_view` hides its function, and so a mark placed under it, in a closure."""
    if getattr(handler, "__module__", None) != "rest_framework.decorators":
        return None
    return inspect.getclosurevars(handler).nonlocals.get("func")
