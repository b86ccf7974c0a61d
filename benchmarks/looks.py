"""What counting searches on 30 carriers costs: through the gateway, in an evaluation, and in PostgreSQL."""

import argparse
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

import population
import time_machine
from evaluation import SLOT, evaluate
from front import SEARCH, UNCOUNTED, as_json, front, routing
from gateway import rate
from harness import private_site, seconds_for, table

CLIENTS, CARRIERS_EACH, DAYS = 1000, 30, 37
# One client in three books enough, and the rest take every contract just over its limit.
HISTORY = """
CREATE TEMPORARY TABLE pairs AS
SELECT id AS account_id, 'C' || (id + n * 7) %% 200 AS carrier, (id / 2 + n) %% 3 = 0 AS books
FROM l2b_ratelimits_account, generate_series(1, %(carriers)s) n WHERE environment = 'live';

DELETE FROM l2b_carrierday;
INSERT INTO l2b_carrierday (carrier, day, account_id, action, live, degraded, rejected, failed)
SELECT carrier, current_date - age, account_id, action, live, 0, 0, 0
FROM generate_series(%(days)s - 1, 0, -1) age, pairs,
    (VALUES ('SEARCH', 300), ('VERIFY', 6)) calls (action, live)
WHERE action = 'SEARCH' OR books;

DELETE FROM l2b_booking;
INSERT INTO l2b_booking (account_id, reference, carrier, booked_at)
SELECT account_id, carrier || '-' || age, carrier, now() - age * interval '1 day'
FROM generate_series(%(days)s - 1, 0, -1) age, pairs WHERE books AND age %% 3 = 0;
DROP TABLE pairs
"""


def through_the_gateway(rounds):
    with front() as site:
        from l2b.transfer import config

        codes = [f"C{number}" for number in range(CARRIERS_EACH)]
        contract = {"contract_limit": 10**7, "contract_mode": "enforce"}
        config.apply({"carrier": [{"code": code} | contract for code in codes]})
        key, script, (port, _) = site.key("ACME"), site.folder / "call.lua", site.web()
        script.write_text(f"wrk.method = 'POST'\nwrk.body = [[{SEARCH}]]")
        for count in (5, 500):
            offers = [
                routing(number) | {"fromSegments": [{"carrier": codes[number % 30]}] * 2}
                for number in range(count)
            ]
            site.reply(str(count), as_json({"routings": offers, "status": 0}))
            urls = [f"http://127.0.0.1:{port}{path}?reply={count}" for path in (UNCOUNTED, "/search.do")]
            rates = [[rate(script, url, key, 64, 2) for url in urls] for _ in range(rounds + 1)]
            without, counted = (1e6 / statistics.median(each) for each in zip(*rates[1:], strict=True))
            yield count, f"{without:,.0f} µs", f"{counted:,.0f} µs", f"{counted / without:.2f}"


def in_an_evaluation(rounds):
    with private_site():
        from django.db import connection

        from l2b.counting import buffer
        from l2b.models import Carrier
        from l2b.models.contracts import Episode
        from l2b.models.counts import CarrierDay

        population.configure()
        population.grow_to(CLIENTS)
        population.add_history(CARRIERS_EACH, int(time.time()) // SLOT * SLOT - SLOT)
        population.load(HISTORY, {"carriers": CARRIERS_EACH, "days": DAYS})
        searching = {}
        for account_id, carrier in CarrierDay.objects.values_list("account", "carrier").distinct():
            searching.setdefault(account_id, []).append(carrier)
        kinds = {
            "No contract": {"contract_limit": None, "contract_mode": "observe"},
            "200 observed": {"contract_limit": 2700, "contract_mode": "observe"},
            "200 enforced, with room": {"contract_limit": 5400, "contract_mode": "enforce"},
            "200 enforced, all shedding": {"contract_limit": 2700, "contract_mode": "enforce"},
        }
        seconds = {}
        with time_machine.travel(time.time()) as clock:
            for kind, terms in kinds.items():
                Carrier.objects.update(**terms)
                samples = []
                for _ in range(rounds + 2):
                    clock.shift(SLOT)
                    slot = int(time.time()) // SLOT * SLOT
                    for account_id, carriers in searching.items():
                        buffer.calls.add((account_id, slot - 1, " ".join(carriers), "SEARCH", "live"))
                    buffer.calls.flush()
                    samples.append(seconds_for(lambda slot=slot: evaluate(slot)))
                seconds[kind] = statistics.median(samples[2:]), Episode.objects.open().count()
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_total_relation_size('l2b_carrierday') / 1e6")
            return seconds, cursor.fetchone()[0], CarrierDay.objects.count()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    # Django can be set up only once in a process.
    with ProcessPoolExecutor(1) as pool:
        seconds, megabytes, rows = pool.submit(in_an_evaluation, rounds).result()
    plain = seconds["No contract"][0]
    cells = (
        (kind, f"{each:.2f} s", f"{each / plain:.2f}", f"{shed:,}") for kind, (each, shed) in seconds.items()
    )
    table(f"One evaluation of {CLIENTS:,} clients", ["Contracts", "Time", "Ratio", "Open episodes"], cells)
    print(f"\nTheir daily totals over {DAYS} days are {rows:,} rows and {megabytes:,.0f} MB.")
    table(
        "A search through the gateway",
        ["Offers", "Without carriers", "With", "Ratio"],
        through_the_gateway(rounds),
    )


if __name__ == "__main__":
    main()
