"""Have the presets' searches that are still as released find their carriers."""

from importlib import import_module

from django.db import migrations

released = import_module("l2b.gateway.migrations.0005_stricter_presets")

ATLAS = {
    **released.ATLAS_SHOP,
    "search": True,
    "learn": "routings[].{token: routingIdentifier, carrier: fromSegments[0].carrier}",
}
ATLAS_CHANGES = {
    "carrier": "body.airlines",
    "market": "[body.fromCity, body.fromAirport, body.toCity, body.toAirport]",
    "response_carrier": "routings[*].fromSegments[0].carrier",
}
REST = {"scope": "shop", "search": True, "learn": "offers[].{token: offerId, carrier: carrier}"}

# By path: the released route, and what changes in it.
ROUTES = {
    "/search.do": (ATLAS, ATLAS_CHANGES),
    "/smartSearch.do": (
        ATLAS | released.ROUTES["/smartSearch.do"][1],
        ATLAS_CHANGES | {"search_id": "response.requestId || body.requestId"},
    ),
    "/v1/flights/search": (
        REST,
        {
            "market": "[body.origin, body.destination]",
            "response_carrier": "offers[*].carrier",
            "search_id": "response.searchId",
        },
    ),
    "/v1/flights/search/{searchId}": (
        REST | {"method": "GET", "search_when": "`false`"},
        {"response_carrier": "offers[*].carrier", "search_id": "path.searchId"},
    ),
}


def update_released_routes(apps, schema_editor):
    routes = apps.get_model("l2b_gateway", "Route").objects.using(schema_editor.connection.alias)
    for path, (settings, changes) in ROUTES.items():
        routes.filter(path=path, **released.DEFAULTS | settings).update(**changes)


class Migration(migrations.Migration):
    dependencies = [("l2b_gateway", "0008_searches")]

    operations = [migrations.RunPython(update_released_routes, migrations.RunPython.noop)]
