from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt

from l2b.schema import document
from ratelimits.errors import Error, Refusal


@csrf_exempt
@login_not_required
@transaction.non_atomic_requests
def serve(request: HttpRequest) -> HttpResponse:
    """It needs no key, and no database once this worker has its routes."""
    try:
        if request.method not in ("GET", "HEAD"):
            raise Refusal(Error.METHOD_NOT_ALLOWED, "Use GET on this path.", allow=("GET", "HEAD"))
        return HttpResponse(document.encoded(), "application/json")
    except Refusal as refusal:
        return refusal.response(request)
