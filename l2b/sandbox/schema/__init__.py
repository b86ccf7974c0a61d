"""The OpenAPI document: the test supplier's endpoints and /v1/usage, with all that the gate adds."""

import threading
from functools import cache
from typing import Any

import orjson
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.settings import patched_settings

from l2b.sandbox.routing import OPERATIONS
from l2b.sandbox.schema import components
from l2b.sandbox.schema.operations import OperationSchema
from l2b.sandbox.schema.usage import ReadUsage
from ratelimits.errors import Error, Refusal

DESCRIPTION = """\
One base URL serves both environments, and the key chooses. A sandbox key reaches test inventory: no ticket, \
voucher or charge is real. A live key reaches whichever of these endpoints the operator has connected.

Additions ship within `/v1`, so ignore unknown fields and enum values. Every error has one body: REST \
clients read its `code`, Atlas-style clients its `status`.

In the sandbox, these destinations make something go wrong: `ZZP` a price change, `ZZS` a sell-out, \
`ZZL` a slow reply, `ZZX` expired offers, `ZZD` a declined payment, `ZZN` no results."""

# drf-spectacular's settings are global, and are patched while it works.
_generating = threading.Lock()


def openapi() -> dict[str, Any]:
    document: dict[str, Any] = orjson.loads(_encoded())
    return document


@csrf_exempt
@login_not_required
def serve(request: HttpRequest) -> HttpResponse:
    """It needs no key."""
    if request.method in ("GET", "HEAD"):
        return HttpResponse(_encoded(), "application/json")
    response = Refusal(Error.METHOD_NOT_ALLOWED, "Use GET on this path.").response(request)
    response["Allow"] = "GET, HEAD"
    return response


@cache
def _encoded() -> bytes:
    patterns = [each.url_to(each.as_view(schema=OperationSchema(each.endpoint))) for each in OPERATIONS]
    usage = ReadUsage.as_view(http_method_names=["get"], schema=OperationSchema(ReadUsage.l2b_endpoint))
    settings = {
        "TITLE": "Partner API",
        "VERSION": "1",
        "DESCRIPTION": DESCRIPTION,
        "OAS_VERSION": "3.0.3",
        "APPEND_COMPONENTS": components.shared(),
        "PREPROCESSING_HOOKS": [],
        "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enum_id_removal"],
        "SORT_OPERATIONS": False,
        "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    }
    with _generating, patched_settings(settings):
        generator = SchemaGenerator(patterns=[*patterns, path("v1/usage", usage)])  # type: ignore[no-untyped-call]
        document = generator.get_schema(public=True)  # type: ignore[no-untyped-call]
    return orjson.dumps(document | {"security": components.security()}, default=str)
