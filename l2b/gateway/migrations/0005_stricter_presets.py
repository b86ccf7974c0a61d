"""Give the presets' fixes to the routes that are still as 0.1.0 released them."""

from django.db import migrations

DEFAULTS = {
    "method": "POST",
    "action": "",
    "metered": True,
    "search": False,
    "search_when": "",
    "success": "",
    "token": "",
    "carrier": "",
    "response_carrier": "",
    "learn": "",
    "token_seconds": 21600,
    "booking": "",
    "already_booked": "",
    "unknown_outcome": "",
    "cancellation": "",
    "ignore_fields": [],
    "degraded_seconds": 1800,
    "rejected_http_status": 429,
    "idempotency": "off",
}
ATLAS_SHOP = {"scope": "shop", "success": "status == `0`"}
ATLAS_BOOK = {"scope": "book", "success": "status == `0`", "idempotency": "optional", "metered": False}

# By path: the released route, and what changes in it.
ROUTES = {
    "/smartSearch.do": (
        {
            **ATLAS_SHOP,
            "search": True,
            "search_when": "!(body.requestId)",
            "learn": "routings[].{token: routingIdentifier, carrier: fromSegments[0].carrier}",
        },
        {
            "search_when": "!(body.requestId) || body.fromCity || body.toCity || body.fromAirport || body.toAirport\n"
            "            || body.fromDate || body.tripType || body.adultNum > `0`"
        },
    ),
    "/getOffers.do": (
        {
            **ATLAS_SHOP,
            "action": "GET_OFFERS",
            "carrier": "body.outboundSegments[0].carrier",
            "learn": "data[].offer.{token: offerID, carrier: outboundJourney.segments[0].carrier}",
            "rejected_http_status": 200,
        },
        {"response_carrier": "data[0].offer.outboundJourney.segments[0].carrier"},
    ),
    "/pay.do": (
        {
            **ATLAS_BOOK,
            "already_booked": "status == `404`",
            "token": "body.orderNo",
            "response_carrier": "airlines[0]",
            "booking": "body.orderNo",
        },
        {
            "already_booked": "status == `402` || status == `404`",
            "unknown_outcome": "status == `9999` || status == `-1` || status == `406`",
        },
    ),
    "/v1/flights/offers": (
        {
            "scope": "shop",
            "action": "GET_OFFERS",
            "carrier": "body.carrier",
            "learn": "offers[].{token: offerId, carrier: carrier}",
        },
        {"response_carrier": "offers[0].carrier"},
    ),
}


def update_released_routes(apps, schema_editor):
    routes = apps.get_model("l2b_gateway", "Route").objects.using(schema_editor.connection.alias)
    for path, (released, changes) in ROUTES.items():
        routes.filter(path=path, **DEFAULTS | released).update(**changes)


class Migration(migrations.Migration):
    dependencies = [("l2b_gateway", "0004_unknown_outcome")]

    operations = [migrations.RunPython(update_released_routes, migrations.RunPython.noop)]
