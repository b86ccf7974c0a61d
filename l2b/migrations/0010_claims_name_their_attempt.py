from django.db import migrations

# Until now, a claim and its attempt had only the microsecond of their call in common.
JOIN = """
    UPDATE l2b_ratelimits_idempotencyrecord claim SET attempt_id = attempt.id
    FROM (
        SELECT account_id, started_at, (array_agg(id))[1] AS id FROM l2b_bookingattempt
        GROUP BY 1, 2 HAVING count(*) = 1
    ) attempt
    WHERE (claim.account_id, claim.started_at) = (attempt.account_id, attempt.started_at)
"""


class Migration(migrations.Migration):
    dependencies = [("l2b", "0009_cancelled_attempts"), ("l2b_ratelimits", "0009_claims_name_their_attempt")]

    operations = [migrations.RunSQL(JOIN, migrations.RunSQL.noop)]
