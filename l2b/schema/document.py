"""Putting the document together, once for each revision of the routes."""

import threading
from functools import lru_cache
from typing import TYPE_CHECKING

import orjson
from django.apps import apps
from django.urls import URLResolver, get_resolver

from l2b.schema import bodies, components, groups, marked, paths, usage
from l2b.schema.components import Json
from l2b.schema.entries import Entries
from l2b.schema.operations import Operation

if TYPE_CHECKING:
    from l2b.gateway.routing import RouteTable

INTRODUCTION = """\
One base URL serves both environments, and the key chooses. Each operation says which keys it takes. Send \
yours as `Authorization: Bearer KEY`, or as the password of HTTP Basic.

Additions ship within `/v1`, so ignore unknown fields and enum values. L2B's refusals have one body, unless \
an operation says otherwise: REST clients read its `code`, Atlas-style clients its `status`."""
TEST_SUPPLIER = """

At the test supplier no ticket, voucher or charge is real, and these destinations make something go wrong: \
`ZZP` a price change, `ZZS` a sell-out, `ZZL` a slow reply, `ZZX` expired offers, `ZZD` a declined payment, \
`ZZN` no results."""

# One thread builds while the rest wait. Besides, drf-spectacular's settings are global, and get patched.
_building = threading.Lock()


def openapi() -> Json:
    document: Json = orjson.loads(encoded())
    return document


def encoded() -> bytes:
    table = None
    if apps.is_installed("l2b.gateway"):
        from l2b.gateway.routing import routes

        table = routes.current
    with _building:
        return _build(table, get_resolver(), apps.is_installed("l2b.sandbox"))


@lru_cache(maxsize=1)
def _build(table: "RouteTable | None", urls: URLResolver, has_supplier: bool) -> bytes:
    """A change of routes brings a new table, and so misses the cache."""
    operations: list[Operation] = []
    if has_supplier:
        from l2b.schema import supplier

        operations += supplier.operations()
    operations += marked.operations(urls)
    if table:
        from l2b.schema import routes

        operations = routes.in_front_of(operations, table)
    operations = groups.arranged([*operations, *usage.operations()])

    entries = Entries()
    items = {
        template: {place.method: entries.at(place) for place in places}
        for template, places in paths.laid_out(operations).items()
    }
    description = INTRODUCTION + (TEST_SUPPLIER if has_supplier else "")
    document = {
        "openapi": "3.0.3",
        "info": {"title": "Partner API", "version": "1", "description": description},
        "tags": [{"name": name} for name in dict.fromkeys(each.group for each in operations)],
        "paths": items,
        "components": components.shared(bodies.schemas_of(each.bodies for each in operations))
        | {"responses": entries.responses.shared},
        "security": components.security(),
    }
    return orjson.dumps(document, default=str)
