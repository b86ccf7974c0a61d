from django.db import migrations, models

import l2b.expressions


class Migration(migrations.Migration):
    dependencies = [
        ("l2b_gateway", "0003_names_in_any_case"),
    ]

    operations = [
        migrations.AddField(
            model_name="route",
            name="unknown_outcome",
            field=models.TextField(
                blank=True,
                help_text="Response: true if it does not say whether money moved.",
                validators=[l2b.expressions.validate_expression],
            ),
        ),
    ]
