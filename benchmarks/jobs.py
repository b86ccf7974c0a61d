"""Commands at two sizes, and a worker's start and reload with 1,000 and 10,000 clients."""

import argparse
import io
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from datetime import UTC, datetime
from itertools import islice, product
from multiprocessing import get_context

import population
import tomli_w
from costs import COLUMNS, cost_of, peak_megabytes
from harness import private_site, table, wsgi_caller

CLIENTS = (1000, 10_000)


def in_a_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run_l2b(*arguments):
    from l2b.site import cli

    sys.argv[1:] = map(str, arguments)
    with redirect_stdout(io.StringIO()):
        cli.main()
    return peak_megabytes()


def command(*arguments):
    """Its cost, start-up included, and its peak memory."""
    peaks = []
    return cost_of(lambda: peaks.append(in_a_new_process(run_l2b, *arguments))), *peaks


def apply_rules(count, file):
    from l2b.models import Rule

    scopes = list(islice(product(range(1, 1001), population.CARRIERS[:10]), count))
    for name, limit in {"first time": 80, "unchanged": 80, "all changed": 90}.items():
        rules = [
            {"client": f"P{client}", "carrier": carrier, "limit": limit + client, "base_orders": 2}
            for client, carrier in scopes
        ]
        file.write_text(tomli_w.dumps({"rule": rules}))
        yield f"apply rules, {name}", count, *command("apply", file)
    assert Rule.objects.exclude(client=None).delete()[0] == count


def import_bookings(count, file):
    from l2b.models import Booking

    now, before = time.time(), Booking.objects.count()
    with file.open("w") as rows:
        rows.write("client,reference,carrier,booked_at\n")
        for number in range(count):
            booked_at = datetime.fromtimestamp(now - (count - number) * 30, UTC)
            rows.write(f"P{number % 997 + 1},R{count}-{number},C{number % 200},{booked_at:%F %T}\n")
    yield "import bookings", count, *command("import", "bookings", file)
    assert Booking.objects.count() == before + count


def time_commands(rules, bookings):
    from django.conf import settings

    folder = settings.L2B_DATA.path
    results = [
        *apply_rules(rules // 10, folder / "rules.toml"),
        *apply_rules(rules, folder / "rules.toml"),
        *import_bookings(bookings // 10, folder / "bookings.csv"),
        *import_bookings(bookings, folder / "bookings.csv"),
    ]
    smaller, rows = {}, []
    for name, size, cost, peak in sorted(results):
        ratio = cost.cpu / smaller.setdefault(name, cost).cpu
        rows.append((name, f"{size:,}", *cost.cells(), f"{peak} MB", f"{ratio:.1f}"))
    table("Commands, with their start-up", ["Command", "Rows", *COLUMNS, "Peak memory", "CPU ratio"], rows)


def live_as_a_worker():
    """Start, answer one call, then go on answering while another key is revoked."""
    started = time.perf_counter()
    from l2b.site.wsgi import application
    from ratelimits.models import ApiKey

    def status_for(key):
        """A path that needs a key, and whose 405 then runs no SQL."""
        secret = f"Bearer secret{key.account_id}"
        return wsgi_caller(application, "DELETE", "/v1/usage", expect="40", HTTP_AUTHORIZATION=secret)

    kept, *doomed = ApiKey.objects.filter(revoked_at=None)[:6]
    call = status_for(kept)
    call()
    start_up, waits, longest_call = time.perf_counter() - started, [], 0
    cpu_before = time.process_time() - time.thread_time()
    for key in doomed:
        probe = status_for(key)
        ApiKey.objects.filter(pk=key.pk).revoke()
        revoked = time.perf_counter()
        while True:
            called = time.perf_counter()
            probe()
            longest_call = max(longest_call, time.perf_counter() - called)
            if "www-authenticate" in {name.lower() for name, _ in probe.headers}:
                break
            assert called - revoked < 60
            time.sleep(0.005)
        waits.append(time.perf_counter() - revoked)
    reload_cpu = (time.process_time() - time.thread_time() - cpu_before) / len(doomed)
    times = (f"{seconds:.2f} s" for seconds in (start_up, reload_cpu, max(waits)))
    return *times, f"{longest_call * 1000:.0f} ms", f"{peak_megabytes()} MB"


def time_workers():
    rows = []
    for clients in CLIENTS:
        population.grow_to(clients)
        rows.append((f"{clients:,}", *in_a_new_process(live_as_a_worker)))
    table(
        "A web worker. Each client has two accounts and two keys",
        ["Clients", "First answer", "CPU of a reload", "Slowest revocation", "Longest call", "Peak memory"],
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", type=int, default=10_000, help="The larger size, at most 10,000.")
    parser.add_argument("--bookings", type=int, default=1_000_000, help="The larger size.")
    options = parser.parse_args()
    with private_site():
        population.configure()
        time_workers()
        time_commands(options.rules, options.bookings)
