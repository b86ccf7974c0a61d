from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from l2b.monitoring import traffic
from l2b.monitoring.traces import Trace, current_trace


class MonitoringMiddleware:
    """Gives each request an id, and notes how it ended. Put it first."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        trace = Trace(request.method or "", request.path, request=request)
        vars(request).update(id=trace.id, l2b_trace=trace)
        outside = current_trace.set(trace)
        try:
            response = self.get_response(request)
            response.headers.setdefault("X-Request-Id", trace.id)
            traffic.note(trace, response.status_code, response.headers)
        finally:
            current_trace.reset(outside)
        return response
