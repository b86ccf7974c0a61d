"""One trivial DRF view, bare and behind each limiter. Every peer is set up as its own docs advise."""

from datetime import timedelta

import limits
import throttled
from django.conf import settings
from django.http import HttpResponse
from rest_framework.renderers import JSONRenderer
from rest_framework.response import Response
from rest_framework.throttling import SimpleRateThrottle
from rest_framework.views import APIView
from rest_framework_api_key.permissions import HasAPIKey

from l2b import protect

PLENTY = 1_000_000


class Bare(APIView):
    authentication_classes = []
    permission_classes = []
    renderer_classes = [JSONRenderer]

    def post(self, request):
        return Response({"status": 0})


class Gated(Bare):
    l2b_endpoint = protect(
        scope="shop", action="GET_OFFERS", search=True, carrier="body.outboundSegments[0].carrier"
    )


# A fixed window is the fastest strategy of each.
limiter = limits.strategies.FixedWindowRateLimiter(limits.storage.storage_from_string(settings.REDIS_URL))
LIMITS = limits.parse_many(f"{PLENTY}/second;{PLENTY * 100}/day;{PLENTY * 100}/7 days")

store = throttled.RedisStore(server=settings.REDIS_URL)
THROTTLES = [
    throttled.Throttled(
        using="fixed_window",
        quota=throttled.per_duration(timedelta(seconds=seconds), PLENTY * 100),
        store=store,
    )
    for seconds in (1, 86_400, 7 * 86_400)
]


def within_limits(request):
    return all(limiter.hit(limit, request.META["HTTP_AUTHORIZATION"]) for limit in LIMITS)


def within_throttles(request):
    key = request.META["HTTP_AUTHORIZATION"]
    return not any(throttle.limit(f"{number}:{key}").limited for number, throttle in enumerate(THROTTLES))


def middleware(is_allowed):
    return lambda get_response: (
        lambda request: get_response(request) if is_allowed(request) else HttpResponse(status=429)
    )


limits_middleware = middleware(within_limits)
throttled_middleware = middleware(within_throttles)


class KeyThrottle(SimpleRateThrottle):
    def get_cache_key(self, request, view):
        return f"{type(self).__name__}:{request.META['HTTP_X_CALLER']}"


class Stock(Bare):
    permission_classes = [HasAPIKey]
    throttle_classes = [
        type(name, (KeyThrottle,), {"rate": f"{PLENTY}/{period}"})
        for name, period in (("Burst", "second"), ("Quota", "day"), ("Searches", "day"))
    ]


urlpatterns = []
