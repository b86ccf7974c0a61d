from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.csrf import csrf_exempt

from l2b.bookings.ingest.recording import ingest
from l2b.formats.requests import RequestBody
from l2b.gate.django_messages import body_of
from ratelimits.auth.keyring import bearer_secret
from ratelimits.conf import conf
from ratelimits.core import database_health
from ratelimits.core.database_health import DATABASE_OUTAGE, database_unavailable
from ratelimits.errors import Error, Refusal

MIN_TOKEN_LENGTH = 32


@csrf_exempt
@login_not_required
def bookings(request: HttpRequest) -> HttpResponse:
    """Take a batch of bookings and cancellations, all or nothing."""
    try:
        _check_is_ops(request)
        if request.method != "POST":
            raise Refusal(Error.METHOD_NOT_ALLOWED, "Use POST on this path.", allow=["POST"])
        if database_health.is_down():
            raise database_unavailable()
        return JsonResponse(ingest(RequestBody(body_of(request), request.META).json())._asdict())
    except Refusal as refusal:
        return refusal.response(request)
    except DATABASE_OUTAGE:
        return database_unavailable().response(request)


def _check_is_ops(request: HttpRequest) -> None:
    if not conf.ops_tokens:
        raise Refusal(Error.NOT_FOUND, "This endpoint is off. The operator turns it on with L2B_OPS_TOKENS.")
    if any(len(token) < MIN_TOKEN_LENGTH for token in conf.ops_tokens):
        message = f"This endpoint is off until each of L2B_OPS_TOKENS has {MIN_TOKEN_LENGTH} characters."
        raise Refusal(Error.SERVICE_UNAVAILABLE, message)
    given = bearer_secret(request.META)
    if not any(constant_time_compare(given, token) for token in conf.ops_tokens):
        message = "Send an ops token as 'Authorization: Bearer TOKEN'. A partner's key does not work here."
        raise Refusal(Error.INVALID_API_KEY, message)
