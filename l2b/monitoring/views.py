from django.db import ProgrammingError
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from l2b.monitoring import traffic
from l2b.monitoring.conf import conf
from l2b.monitoring.gauges import Gauges
from ratelimits.auth.keyring import bearer_secret
from ratelimits.core import config_cache
from ratelimits.core.redis import request_redis
from ratelimits.errors import Error, Refusal

WITHOUT_REDIS = "Redis is unavailable, so calls pass on local limits.\n"


@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")


@never_cache
def readyz(request: HttpRequest) -> HttpResponse:
    """Ready from the moment the configuration is in memory: with that, a worker serves through any outage."""
    try:
        for cache in config_cache.CACHES:
            _ = cache.current
    except Refusal:
        cause = "PostgreSQL cannot be reached"
    except ProgrammingError:
        cause = "the database is not migrated"
    else:
        return HttpResponse(
            "ok\n" + (WITHOUT_REDIS if request_redis.is_down else ""), content_type="text/plain"
        )
    message = f"This worker has not loaded its configuration, because {cause}."
    return Refusal(Error.SERVICE_UNAVAILABLE, message).response(request)


@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    if not conf.metrics_token:
        return Refusal(Error.NOT_FOUND, "Metrics are off until L2B_METRICS_TOKEN is set.").response(request)
    if not constant_time_compare(bearer_secret(request.META), conf.metrics_token):
        return Refusal(Error.INVALID_API_KEY, "Send L2B_METRICS_TOKEN as a Bearer token.").response(request)
    text = generate_latest(traffic.collector()) + generate_latest(Gauges())
    return HttpResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)
