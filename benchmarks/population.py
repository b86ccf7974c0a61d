"""Clients by the thousand, with a day of traffic behind them."""

CARRIERS = [f"C{number}" for number in range(200)]
PLAN = {"name": "standard", "rate_per_second": 50, "burst": 100, "daily_quota": 10**6}
CONFIGURATION = {
    "carrier": [{"code": code, "contract_limit": 400} for code in CARRIERS],
    "plan": [PLAN | {"free_searches_per_day": 1000, "searches_per_booking": 500}],
    "rule": [{"limit": 80, "base_orders": 2, "mode": "enforce"}],
}

# Foreign keys are right by construction, and checking them would take most of the time.
UNCHECKED = "SET session_replication_role = replica; SET work_mem = '256MB'; {}; RESET ALL"

CLIENTS = """
WITH client AS (
    INSERT INTO l2b_ratelimits_client (code, name, live_approved, suspended, upstream_headers)
    SELECT 'P' || n, 'Partner ' || n, true, false, %(no_headers)s
    FROM generate_series(%(first)s, %(last)s) n RETURNING id
), account AS (
    INSERT INTO l2b_ratelimits_account
        (client_id, environment, plan_id, scopes, allowed_ips, upstream_headers, mode)
    SELECT client.id, environment, plan.id, '{shop,book}', '{127.0.0.0/8}', %(no_headers)s, ''
    FROM client, (VALUES ('live', 'standard'), ('sandbox', 'sandbox')) wanted (environment, name)
    JOIN l2b_ratelimits_plan plan USING (name) RETURNING id
)
INSERT INTO l2b_ratelimits_apikey (account_id, public_id, name, digest, signing, signing_secret, created_at,
    previous_digest, previous_signing_secret)
SELECT id, 'key' || id, '', encode(sha256(('secret' || id)::bytea), 'hex'), false, %(no_secret)s, now(),
    '', %(no_secret)s
FROM account
"""

# One dimension in twenty is in CONTROL, and one in a thousand is about to be warned.
HISTORY = """
INSERT INTO l2b_dimension (account_id, carrier, action, state, rising, falling, requests, paid_orders,
    usage_percent, terms_id, window_end, evaluated_at, last_slot, last_snapshot)
SELECT account.id, 'C' || (account.id + n / 5) %% 200, (%(actions)s::text[])[n %% 5 + 1],
    CASE WHEN (account.id / 2 + n) %% 20 = 0 THEN 'CONTROL' ELSE 'NORMAL' END,
    0, 0, 60, 1, 25, %(terms)s, %(end)s, %(end)s, %(end)s, %(end)s
FROM l2b_ratelimits_account account, generate_series(0, %(dimensions)s - 1) n WHERE environment = 'live'
ORDER BY md5(account.id || '/' || n);

INSERT INTO l2b_slotcount (dimension_id, slot, live, degraded, rejected, failed)
SELECT id, %(end)s - age * interval '5 minutes',
    CASE WHEN state = 'CONTROL' OR id %% 1000 = 0 THEN 20 ELSE 1 + (id + age) %% 3 END, 0, 0, 0
FROM generate_series(287, 0, -1) age JOIN l2b_dimension ON id %% 10 = age %% 10
ORDER BY age DESC, account_id;

INSERT INTO l2b_booking (account_id, reference, carrier, booked_at)
SELECT account_id, carrier || '-' || age, carrier, %(end)s - (age + 0.5) * interval '1 day'
FROM generate_series(6, 0, -1) age, (SELECT DISTINCT account_id, carrier FROM l2b_dimension) pair;

INSERT INTO l2b_carrierday (carrier, day, account_id, live, degraded, rejected, failed)
SELECT carrier, %(end)s::date - age, account_id, 300, 0, 0, 0
FROM generate_series(6, 0, -1) age, (SELECT DISTINCT account_id, carrier FROM l2b_dimension) pair;

INSERT INTO l2b_ratelimits_dailysearches (account_id, day, charged, given_back)
SELECT id, %(end)s::date - age, 500, 5
FROM generate_series(9, 0, -1) age, l2b_ratelimits_account WHERE environment = 'live';

INSERT INTO l2b_ratelimits_dailyrequests (key_id, day, requests)
SELECT key.id, day, 1000 FROM l2b_ratelimits_dailysearches JOIN l2b_ratelimits_apikey key USING (account_id)
"""


def configure():
    from l2b.transfer import config

    config.apply(CONFIGURATION)


def grow_to(clients):
    """Each has a live and a sandbox account, with one key each."""
    from django.db import connection

    from ratelimits.models import ApiKey, Client

    values = {
        "first": Client.objects.filter(code__startswith="P").count() + 1,
        "last": clients,
        "no_headers": Client._meta.get_field("upstream_headers").get_db_prep_save({}, connection),
        "no_secret": ApiKey._meta.get_field("signing_secret").get_db_prep_save("", connection),
    }
    load(CLIENTS, values)


def add_history(dimensions, slot):
    """Give each live account this many dimensions, busy in one slot in ten of the day up to `slot`."""
    from l2b.models import AppliedTerms, Rule
    from l2b.policy import Action
    from ratelimits.core.clock import as_datetime

    terms = Rule.objects.get().as_terms()
    values = {
        "terms": AppliedTerms.objects.create(id=AppliedTerms.id_of(terms), **terms._asdict()).pk,
        "end": as_datetime(slot),
        "actions": [action.value for action in Action][:5],
        "dimensions": dimensions,
    }
    load(HISTORY, values)


def load(sql, values):
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute(UNCHECKED.format(sql), values)
        cursor.execute("VACUUM ANALYZE")
