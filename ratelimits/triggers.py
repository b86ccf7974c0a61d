"""For migrations: make every change to a table give its topic a new revision.

Signals would miss `QuerySet.update()` and plain SQL, and a revoked key would go on working.
"""

from django.db.migrations import RunSQL


def revise_on_change(topic: str, *tables: str) -> RunSQL:
    return RunSQL(
        [
            f"CREATE TRIGGER l2b_revise BEFORE INSERT OR UPDATE OR DELETE ON {table} "
            f"FOR EACH STATEMENT EXECUTE FUNCTION l2b_revise('{topic}')"
            for table in tables
        ],
        [f"DROP TRIGGER l2b_revise ON {table}" for table in tables],
    )
