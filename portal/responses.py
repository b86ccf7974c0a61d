"""What every response of the portal has, whichever project it is mounted in."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.templatetags.static import static
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt, csrf_protect

View = Callable[..., HttpResponseBase]

DOOR = "portal/accounts/door.html"


def protected(view: View) -> View:
    @csrf_protect
    def answer(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        try:
            return view(request, **kwargs)
        except Http404:
            reason = _("This page does not exist, or belongs to a client that you are not a member of.")
            return explain(request, _("Not found"), reason, status=404)
        except PermissionDenied as error:
            return explain(request, _("Not allowed"), str(error), status=403)

    @login_not_required  # The portal sends people to its own login page.
    @csrf_exempt  # From the middleware only: `answer` checks the token, so that a refusal can be explained.
    @never_cache
    @wraps(view)
    def respond(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        response = answer(request, **kwargs)
        if not getattr(request, "csrf_processing_done", False):
            advice = _("Nothing was changed. Go back, reload the page and try again, with cookies allowed.")
            response = explain(request, _("This form has expired"), advice, status=403)
        response["Content-Security-Policy"] = _policy()
        response["Referrer-Policy"] = "same-origin"
        response["X-Content-Type-Options"] = "nosniff"
        return response

    return respond


def mistyped(request: HttpRequest) -> HttpResponse:
    if request.path.endswith("/"):
        raise Http404
    return redirect(request.get_full_path(force_append_slash=True))


def explain(request: HttpRequest, title: str, lead: str, *, status: int = 200, **more: Any) -> HttpResponse:
    """A page that only says something."""
    return render(request, DOOR, {"title": title, "lead": lead} | more, status=status)


def _policy() -> str:
    # A host project may keep its static files on another host.
    assets = urlsplit(static("portal/portal.css")).netloc or "'self'"
    return (
        f"default-src 'none'; script-src {assets}; style-src {assets}; img-src {assets}; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
