from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("l2b_ratelimits", "0008_upstream_keys_and_net_cancellations")]

    operations = [
        migrations.AddField(
            model_name="idempotencyrecord",
            name="attempt_id",
            field=models.UUIDField(editable=False, help_text="Its booking attempt, if it pays.", null=True),
        ),
    ]
