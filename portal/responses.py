"""What every response of the portal has, whichever project it is mounted in."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.templatetags.static import static
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_protect

View = Callable[..., HttpResponseBase]

DOOR = "portal/accounts/door.html"


def protected(view: View) -> View:
    @login_not_required  # The portal sends people to its own login page.
    @never_cache
    @csrf_protect
    @wraps(view)
    def respond(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        try:
            response = view(request, **kwargs)
        except Http404:
            reason = _("This page does not exist, or belongs to a client that you are not a member of.")
            response = explain(request, _("Not found"), reason, status=404)
        except PermissionDenied as error:
            response = explain(request, _("Not allowed"), str(error), status=403)
        response["Content-Security-Policy"] = _policy()
        response["Referrer-Policy"] = "same-origin"
        response["X-Content-Type-Options"] = "nosniff"
        return response

    return respond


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
