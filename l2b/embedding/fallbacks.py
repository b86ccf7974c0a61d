"""Asking a project for a degraded result of its own."""

import logging
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.settings import api_settings

logger = logging.getLogger("l2b.gate")


def call(fallback: Callable[..., Any], request: HttpRequest) -> HttpResponse | None:
    parsers = [parser() for parser in api_settings.DEFAULT_PARSER_CLASSES]
    arguments = request.resolver_match.kwargs if request.resolver_match else {}
    try:
        response: HttpResponse | None = fallback(Request(request, parsers), **arguments)
        if isinstance(response, Response):
            response.accepted_renderer, response.accepted_media_type = JSONRenderer(), "application/json"
            response.renderer_context = {}  # type: ignore[attr-defined]
            response.render()
        if response is not None:
            response.setdefault("Age", "0")
    except Exception:
        logger.exception("The fallback %r failed, so it counts as having no result.", fallback)
        return None
    return response
