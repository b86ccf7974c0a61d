import django.core.serializers.json
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("l2b", "0012_contracts"),
    ]

    operations = [
        migrations.CreateModel(
            name="ContractMonth",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("month", models.DateField(help_text="Its first day.")),
                ("carrier", models.CharField(max_length=8)),
                ("name", models.CharField(blank=True, max_length=200)),
                (
                    "terms",
                    models.JSONField(
                        encoder=django.core.serializers.json.DjangoJSONEncoder,
                        help_text="As last seen in the month.",
                    ),
                ),
                ("last_day", models.DateField(help_text="Of the period that was measured.")),
                ("looks", models.PositiveBigIntegerField()),
                ("orders", models.PositiveBigIntegerField()),
                (
                    "extra_looks",
                    models.BigIntegerField(help_text="Those of the looks that only the airline counted."),
                ),
                ("extra_orders", models.BigIntegerField()),
                (
                    "parts",
                    models.JSONField(
                        help_text="For each client: its code, looks, orders and refused searches."
                    ),
                ),
                ("noted_at", models.DateTimeField()),
            ],
            options={
                "verbose_name": "contract report",
                "default_permissions": ["view"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("month"), models.F("carrier"), name="l2b_contract_months_once"
                    )
                ],
            },
        ),
    ]
