from django.db import migrations

from ratelimits.triggers import revise_on_change


class Migration(migrations.Migration):
    dependencies = [("l2b", "0001_initial"), ("l2b_ratelimits", "0002_triggers")]

    operations = [revise_on_change("rules", "l2b_carrier", "l2b_rule")]
