from django.db import migrations

from ratelimits.triggers import revise_on_change


class Migration(migrations.Migration):
    dependencies = [("l2b_gateway", "0001_initial"), ("l2b_ratelimits", "0002_triggers")]

    operations = [revise_on_change("routes", "l2b_gateway_upstream", "l2b_gateway_route")]
