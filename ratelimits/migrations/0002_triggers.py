from django.db import migrations

from ratelimits.triggers import revise_on_change

# Writers of configuration take turns, so that two cannot deadlock on each other's topics.
FUNCTIONS = [
    """
    CREATE FUNCTION l2b_lock_configuration() RETURNS void LANGUAGE sql AS $$
        SELECT pg_advisory_xact_lock(hashtext('l2b configuration'))
    $$
    """,
    """
    CREATE FUNCTION l2b_revise() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM l2b_lock_configuration();
        INSERT INTO l2b_ratelimits_revision AS stored (topic, number) VALUES (TG_ARGV[0], txid_current())
        ON CONFLICT (topic) DO UPDATE SET number = excluded.number WHERE stored.number <> excluded.number;
        RETURN NULL;
    END
    $$
    """,
]


def add_sandbox_plan(apps, schema_editor):
    plans = apps.get_model("l2b_ratelimits", "Plan").objects.using(schema_editor.connection.alias)
    plans.create(name="sandbox", rate_per_second=2, burst=5, daily_quota=2000)


class Migration(migrations.Migration):
    dependencies = [("l2b_ratelimits", "0001_initial")]

    operations = [
        migrations.RunSQL(FUNCTIONS, ["DROP FUNCTION l2b_revise, l2b_lock_configuration"]),
        revise_on_change(
            "keys",
            "l2b_ratelimits_plan",
            "l2b_ratelimits_client",
            "l2b_ratelimits_account",
            "l2b_ratelimits_apikey",
        ),
        migrations.RunPython(add_sandbox_plan, migrations.RunPython.noop),
    ]
