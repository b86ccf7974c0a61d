import logging
from collections.abc import Callable
from random import randbytes
from time import perf_counter

from django.http import HttpRequest, HttpResponse

from l2b.monitoring.conf import conf
from l2b.monitoring.logs import current_request
from l2b.monitoring.traffic import finished
from ratelimits.core.redis import request_redis

access_log = logging.getLogger("l2b.access")


class MonitoringMiddleware:
    """Gives each request an id, and notes how it ended. Put it first. Every call pays for each line here."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        started = perf_counter()
        # An id is no secret, and the system's randomness would cost a system call.
        request_id = request.id = randbytes(16).hex()  # type: ignore[attr-defined]
        outside = current_request.set(request)
        try:
            response = self.get_response(request)
        finally:
            current_request.reset(outside)
        status, headers, seconds = response.status_code, response.headers, perf_counter() - started
        headers.setdefault("X-Request-Id", request_id)
        if conf.metrics_token:
            method, path, view = request.method or "", request.path_info, request.resolver_match
            finished.append((method, path, view, status, headers, seconds, request_redis.is_down))
        if conf.access_log:
            extra = {"request": request, "status_code": status, "milliseconds": round(seconds * 1000, 1)}
            access_log.info("Answered.", extra=extra)
        return response
