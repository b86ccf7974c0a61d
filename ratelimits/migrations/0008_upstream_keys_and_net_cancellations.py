from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("l2b_ratelimits", "0007_ids_from_the_clock"),
    ]

    operations = [
        migrations.AddField(
            model_name="idempotencyrecord",
            name="upstream_key",
            field=models.CharField(
                blank=True,
                db_default="",
                help_text="Empty where the upstream got the partner's own.",
                max_length=36,
            ),
        ),
        migrations.AlterField(
            model_name="plan",
            name="net_cancellations",
            field=models.BooleanField(
                default=True,
                help_text="Cancelled bookings stop counting, so paying and cancelling earns nothing.",
            ),
        ),
    ]
