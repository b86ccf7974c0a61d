from django.db import migrations

REKEY = "ALTER TABLE l2b_slotcount DROP CONSTRAINT l2b_slotcount_pkey, ADD PRIMARY KEY (dimension_id, slot)"


class Migration(migrations.Migration):
    """Rows lie in order of time, so a dimension's are on a page each. With `live` in the key's index,
    evaluations and replays read them side by side. Django cannot declare this for a primary key."""

    dependencies = [("l2b", "0006_console")]

    operations = [migrations.RunSQL(f"{REKEY} INCLUDE (live)", REKEY)]
