"""The console at scale: each admin page, trying a rule and a contract, an evaluation and the switch."""

import argparse
import statistics
import time

from harness import private_site, seconds_for, table

DIMENSIONS_PER_CLIENT, SNAPSHOTS_PER_DIMENSION, CARRIERS = 100, 50, 200
# Every client has one dimension on this carrier, with traffic in every slot of the last 32 days.
BUSIEST = "C0"

SEED = """
-- Foreign keys are right by construction, and checking them would take most of the time.
SET session_replication_role = replica;
SET work_mem = '256MB';
SELECT setseed(0.5);

INSERT INTO l2b_dimension (account_id, carrier, action, state, rising, falling, requests, paid_orders,
    usage_percent, terms_id, window_end, evaluated_at, last_slot, last_snapshot)
SELECT account_id, carrier, action,
    CASE WHEN usage >= 100 THEN 'CONTROL' WHEN usage >= 80 THEN 'WARNING' ELSE 'NORMAL' END,
    0, 0, usage * 3.2, 2, usage, %(terms)s, %(end)s, %(end)s, %(end)s, %(end)s
FROM (
    SELECT account.id account_id, (%(actions)s::text[])[(n + 5) %% 6 + 1] action,
        'C' || CASE WHEN n = 1 THEN 0 ELSE 1 + (account.id * 7 + (n + 4) / 6) %% (%(carriers)s - 1) END
            carrier,
        CASE WHEN random() < 0.05 THEN 80 + random() * 40 ELSE random() * 70 END usage
    FROM l2b_ratelimits_account account, generate_series(1, %(dimensions)s) n WHERE environment = 'live'
) drawn;

INSERT INTO l2b_snapshot (dimension_id, state, previous_state, reason, rising, falling, requests,
    paid_orders, usage_percent, terms_id, window_end, evaluated_at)
SELECT id, state, CASE WHEN age = 40 AND state <> 'NORMAL' THEN 'NORMAL' ELSE '' END, 'evaluation', 0, 0,
    requests, paid_orders, usage_percent, terms_id, window_end - age * interval '1 hour', evaluated_at
FROM generate_series(%(snapshots)s - 1, 0, -1) age,
    LATERAL (SELECT * FROM l2b_dimension WHERE age >= 0 OFFSET 0) oldest_first;

INSERT INTO l2b_slotcount (dimension_id, slot, live, degraded, rejected, failed)
SELECT id, window_end - age * interval '5 minutes', 1 + random() * usage_percent / 12, 0, 0, 0
FROM generate_series(32 * 288, 0, -1) age,
    (SELECT id, window_end, usage_percent FROM l2b_dimension WHERE carrier = %(busiest)s) d ORDER BY age DESC;

INSERT INTO l2b_slotcount (dimension_id, slot, live, degraded, rejected, failed)
SELECT id, window_end - age * interval '2 hours', round(requests / 12.0), 0, 0, 0
FROM generate_series(11, 0, -1) age, l2b_dimension WHERE carrier <> %(busiest)s;

INSERT INTO l2b_carrierday (carrier, day, account_id, live, degraded, rejected, failed)
SELECT carrier, %(end)s::date - age, account_id, calls, calls / 50, calls / 90, calls / 70
FROM generate_series(29, 0, -1) age,
    (SELECT carrier, account_id, sum(requests) calls FROM l2b_dimension GROUP BY 1, 2) d ORDER BY age DESC;

-- Every client's searches reach the same 30 airlines, which are then the worst.
INSERT INTO l2b_carrierday (carrier, day, account_id, action, live, degraded, rejected, failed)
SELECT 'C' || n, %(end)s::date - age, id, 'SEARCH', 40 * (1 + id %% 100) * (0.5 + random()), 0, 0, 0
FROM generate_series(36, 0, -1) age, l2b_ratelimits_account, generate_series(0, 29) n
WHERE environment = 'live' ORDER BY age DESC;

INSERT INTO l2b_booking (account_id, reference, carrier, booked_at)
SELECT account_id, carrier || '-' || n, carrier, %(end)s - (n - random()) / daily * interval '1 day'
FROM (
    SELECT DISTINCT account_id, carrier, CASE WHEN carrier = %(busiest)s THEN 14 ELSE 2 END daily
    FROM l2b_dimension
) d, generate_series(1, 32 * daily) n;

RESET ALL;
"""


def seed(clients, slot):
    from django.db import connection

    from l2b.evaluation import contracts, reports
    from l2b.models import AppliedTerms, Rule
    from l2b.policy import Action
    from l2b.transfer import config
    from ratelimits.core.clock import as_datetime
    from ratelimits.models import Account, Client, Plan

    config.apply(
        {
            "carrier": [{"code": f"C{number}", "contract_limit": 400} for number in range(CARRIERS)],
            "plan": [{"name": "standard", "rate_per_second": 50, "burst": 100, "daily_quota": 10**6}],
            "rule": [
                scope | {"limit": 80, "base_orders": 2, "mode": "enforce"}
                for scope in ({}, {"carrier": BUSIEST})
            ],
        }
    )
    plan, terms = Plan.objects.get(name="standard"), Rule.objects.first().as_terms()
    made = Client.objects.bulk_create(
        Client(code=f"P{number:04}", name="Partner") for number in range(clients)
    )
    Account.objects.bulk_create(Account(client=client, environment="live", plan=plan) for client in made)
    values = {
        "terms": AppliedTerms.objects.create(id=AppliedTerms.id_of(terms), **terms._asdict()).pk,
        "end": as_datetime(slot),
        "actions": [action.value for action in Action],
        "carriers": CARRIERS,
        "dimensions": DIMENSIONS_PER_CLIENT,
        "snapshots": SNAPSHOTS_PER_DIMENSION,
        "busiest": BUSIEST,
    }
    with connection.cursor() as cursor:
        cursor.execute(SEED, values)
        cursor.execute("VACUUM ANALYZE")
    contracts.review(time.time())
    reports.note(time.time())


def pages(clients):
    from l2b.models import Carrier, Dimension, Snapshot
    from l2b.models.reports import ContractMonth

    return [
        "",
        "l2b/dimension/",
        f"l2b/dimension/?p={clients}",
        "l2b/dimension/?state__exact=CONTROL&account__environment__exact=live",
        "l2b/dimension/?q=P0001",
        "l2b/dimension/?o=-4",
        f"l2b/dimension/{Dimension.objects.last().pk}/change/",
        "l2b/snapshot/",
        "l2b/snapshot/?p=100",
        "l2b/snapshot/?kind=transition",
        "l2b/snapshot/?state__exact=CONTROL",
        "l2b/snapshot/?reason__exact=forced",
        "l2b/snapshot/?q=P0001",
        f"l2b/snapshot/?q={BUSIEST}",
        "l2b/snapshot/?q=P0",
        "l2b/snapshot/?q=nobody",
        f"l2b/snapshot/{Snapshot.objects.last().pk}/change/",
        "l2b/carrierratio/",
        f"l2b/carrierratio/{Carrier.objects.get(code=BUSIEST).pk}/change/",
        "l2b/contractmonth/",
        f"l2b/contractmonth/{ContractMonth.objects.get(carrier=BUSIEST).pk}/change/",
        "l2b/contractmonth/partners.csv",
        "l2b/rule/",
        f"l2b/rule/which/?environment=live&client=P0001&carrier={BUSIEST}&action=VERIFY",
        "l2b/override/",
        "l2b/booking/",
    ]


def measure(send, rounds):
    """Queries, and the median milliseconds."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    times = []
    for _ in range(rounds):
        with CaptureQueriesContext(connection) as queries:
            started = time.perf_counter()
            response = send()
            times.append(time.perf_counter() - started)
        assert response.status_code == 200, response.status_code
    return len(queries), round(statistics.median(times) * 1000)


def main(clients, rounds):
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.forms import model_to_dict
    from django.test import Client

    from l2b.counting import slots
    from l2b.evaluation import reports, runs
    from l2b.models import Dimension, Rule, SlotCount, Snapshot
    from l2b.models.counts import CarrierDay
    from ratelimits.core import background

    # Background chores would take turns with the work that is being timed.
    background.start = lambda: None
    slot = slots.latest_complete(time.time()) - 300
    took = seconds_for(lambda: seed(clients, slot))
    sizes = (
        f"{model.objects.count():,} {model._meta.verbose_name_plural}"
        for model in (Dimension, Snapshot, SlotCount, CarrierDay)
    )
    print(f"Seeded {', '.join(sizes)} in {took:.0f} s.")
    browser = Client(headers={"host": "127.0.0.1"})
    browser.force_login(User.objects.create_superuser("ops"))

    rows = [
        (f"/admin/{page}", *measure(lambda page=page: browser.get(f"/admin/{page}"), rounds))
        for page in pages(clients)
    ]
    table("Admin pages", ["Page", "Queries", "ms"], rows)

    def try_on_history(title, row, form):
        address = f"/admin/l2b/{row._meta.model_name}/{row.pk}/try/"
        rows = [
            (days, *measure(lambda days=days: browser.post(address, form | {"days": days}), rounds))
            for days in (1, 7, 30)
        ]
        table(title, ["Days", "Queries", "ms"], rows)

    rule = Rule.objects.get(carrier__code=BUSIEST)
    form = model_to_dict(rule, exclude=["client"]) | {"limit": 70}
    try_on_history(f"Trying a rule on {clients:,} dimensions with traffic in every slot", rule, form)
    form = model_to_dict(rule.carrier, exclude=["contract_price"]) | {"contract_limit": 100}
    try_on_history(f"Trying a contract on {clients:,} clients", rule.carrier, form)

    work = {
        "Evaluate every dimension": lambda: sum(len(review.steps) for review in runs.evaluate(time.time())),
        "Store the monthly report": lambda: reports.note(time.time()),
        "l2b control off": lambda: call_command("l2b", "control", "off"),
        "l2b control on": lambda: call_command("l2b", "control", "on"),
    }
    table("In one process", ["Work", "s"], [(name, f"{seconds_for(do):.1f}") for name, do in work.items()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--clients", type=int, default=1000, help=f"Each has {DIMENSIONS_PER_CLIENT} dimensions."
    )
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with private_site():
        main(arguments.clients, arguments.rounds)
