"""One evaluation, as Celery's tasks do it on one worker, of 10,000 and of 100,000 active dimensions."""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor

import population
from costs import COLUMNS, cost_of, peak_megabytes
from harness import private_site, table

HOUR, SLOT = 3600, 300
DIMENSIONS_PER_CLIENT = (1000, 10)


def count_calls(slot):
    """What web workers leave in Redis in one slot."""
    from django.db.models import F

    from l2b.counting import buffer
    from l2b.counting.buffer import Outcome
    from l2b.models import Dimension

    busy = Dimension.objects.alias(turn=F("pk") % 10).filter(turn=-slot // SLOT % 10)
    for account_id, *dimension in busy.values_list("account", "carrier", "action"):
        buffer.calls.add((account_id, slot - 1, *dimension, Outcome.LIVE))
    buffer.calls.flush()


def evaluate(slot):
    from l2b import tasks
    from l2b.evaluation import runs

    for account_ids in runs.prepare():
        tasks.evaluate_batch.apply((account_ids, slot), throw=True)


def measure(dimensions, per_client):
    """By kind of evaluation, its cost and the worker's peak memory."""
    with private_site():
        from l2b.models import Dimension, Snapshot
        from ratelimits.core.clock import as_datetime

        hour = int(time.time() - SLOT) // HOUR * HOUR
        population.configure()
        population.grow_to(dimensions // per_client)
        population.add_history(per_client, hour - SLOT)
        results = {}
        for kind, slot in {"hourly": hour, "ordinary": hour + SLOT}.items():
            count_calls(slot)
            results[kind] = cost_of(lambda slot=slot: evaluate(slot)), peak_megabytes()
            assert Dimension.objects.filter(window_end=as_datetime(slot)).count() == dimensions
        assert Snapshot.objects.filter(window_end=as_datetime(hour)).count() == dimensions
        return results


def main(dimensions):
    rows = []
    # A process for each, so that its peak memory is its own.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for per_client in DIMENSIONS_PER_CLIENT:
            sizes = dimensions // 10, dimensions
            results = [pool.submit(measure, size, per_client).result() for size in sizes]
            for kind in ("ordinary", "hourly"):
                small = results[0][kind][0]
                for size, result in zip(sizes, results, strict=True):
                    cost, peak = result[kind]
                    ratios = f"{cost.elapsed / small.elapsed:.1f}", f"{cost.cpu / small.cpu:.1f}"
                    shape = kind, f"{size // per_client:,}", f"{size:,}"
                    rows.append((*shape, *cost.cells(), f"{peak} MB", *ratios))
    table(
        "One evaluation. The hourly one snapshots every dimension",
        ["Evaluation", "Clients", "Dimensions", *COLUMNS, "Peak memory", "Time ratio", "CPU ratio"],
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dimensions", type=int, default=100_000, help="The larger size.")
    main(parser.parse_args().dimensions)
