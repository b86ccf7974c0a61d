from django.db import migrations

# Redis names what it keeps by these ids, and a restore winds sequences back. So before each insert the
# sequence catches up with the clock, in steps of 10 µs, which is less than a row takes. Ids have at most
# 14 digits until 2057, which Lua prints and spreadsheets keep exactly.
FUNCTION = """
    CREATE FUNCTION l2b_skip_used_ids() RETURNS trigger LANGUAGE plpgsql
    SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        ids regclass := pg_get_serial_sequence(TG_RELID::regclass::text, 'id');
        ticks bigint := extract(epoch FROM clock_timestamp() - '2026-01-01 00:00+00') * 100000;
    BEGIN
        PERFORM setval(ids, greatest(nextval(ids), ticks));
        RETURN NULL;
    END
    $$
"""


class Migration(migrations.Migration):
    dependencies = [("l2b_ratelimits", "0006_names_in_any_case")]

    operations = [
        migrations.RunSQL(FUNCTION, "DROP FUNCTION l2b_skip_used_ids"),
        # Triggers fire in the order of their names, so l2b_revise has made other writers wait by then.
        *(
            migrations.RunSQL(
                f"CREATE TRIGGER l2b_skip_used_ids BEFORE INSERT ON {table} "
                "FOR EACH STATEMENT EXECUTE FUNCTION l2b_skip_used_ids()",
                f"DROP TRIGGER l2b_skip_used_ids ON {table}",
            )
            for table in ("l2b_ratelimits_account", "l2b_ratelimits_apikey")
        ),
    ]
