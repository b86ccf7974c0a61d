"""What Django answers for itself: a page for a browser, and the standard body for a program."""

import sys

from django.http import HttpRequest, HttpResponse
from django.views import defaults

from l2b.site.pages import is_page
from ratelimits.core import compat
from ratelimits.core.database_health import DATABASE_OUTAGE
from ratelimits.errors import Error, Refusal, unexpected_failure


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_page(request):
        return defaults.bad_request(request, exception)
    message = f"The request is malformed or past a limit ({type(exception).__name__})."
    return Refusal(Error.INVALID_REQUEST, message).response(request)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_page(request):
        return defaults.page_not_found(request, exception)
    return Refusal(Error.NOT_FOUND, "Nothing is at this path. Check its spelling.").response(request)


def server_error(request: HttpRequest) -> HttpResponse:
    if is_page(request):
        if isinstance(sys.exception(), DATABASE_OUTAGE):
            message = "L2B cannot reach its database. Try again shortly.\n"
            return HttpResponse(message, "text/plain", 503, headers={"Retry-After": "5"})
        return defaults.server_error(request)
    response = unexpected_failure().response(request)
    compat.set_logged(response, False)  # unlike a refusal, this belongs in the log
    return response
