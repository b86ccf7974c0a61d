from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("l2b", "0008_confirmed_attempts"),
    ]

    operations = [
        migrations.AddField(
            model_name="bookingattempt",
            name="cancelled_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
    ]
