from collections.abc import Callable
from typing import Any

from asgiref.sync import iscoroutinefunction
from django.http import HttpRequest
from django.utils.decorators import sync_and_async_middleware

from l2b.audit.actors import current_request


@sync_and_async_middleware
def audit_middleware(get_response: Callable[[HttpRequest], Any]) -> Callable[[HttpRequest], Any]:
    """Lets the audit log name the user. It reads nothing from a request until that changes configuration."""

    def middleware(request: HttpRequest) -> Any:
        token = current_request.set(request)
        try:
            return get_response(request)
        finally:
            current_request.reset(token)

    async def async_middleware(request: HttpRequest) -> Any:
        token = current_request.set(request)
        try:
            return await get_response(request)
        finally:
            current_request.reset(token)

    return async_middleware if iscoroutinefunction(get_response) else middleware
