"""Leave stored upstreams' carriers as they were, and have a released /order.do note its travellers."""

from importlib import import_module

from django.db import migrations

released = import_module("l2b.gateway.migrations.0005_stricter_presets")

ORDER = {
    **released.DEFAULTS,
    **released.ATLAS_BOOK,
    "path": "/order.do",
    "action": "ORDER",
    "token": "body.sessionId || body.offerId",
    "response_carrier": "routing.fromSegments[0].carrier",
    "learn": "[{token: orderNo, carrier: routing.fromSegments[0].carrier}]",
}


def update(apps, schema_editor):
    alias = schema_editor.connection.alias
    apps.get_model("l2b_gateway", "Upstream").objects.using(alias).update(learns_carriers=False)
    apps.get_model("l2b_gateway", "Route").objects.using(alias).filter(**ORDER).update(
        order="response.orderNo", travellers="response.paxTicketInfos[].name || body.passengers[].name"
    )


class Migration(migrations.Migration):
    dependencies = [("l2b_gateway", "0006_any_api")]

    operations = [migrations.RunPython(update, migrations.RunPython.noop)]
