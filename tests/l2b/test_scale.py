import gc

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from l2b.counting import moving
from l2b.evaluation import records
from l2b.models import Dimension, Rule
from l2b.transfer import config
from ratelimits.auth.known_keys import load_keys
from ratelimits.core import bulk, collector
from ratelimits.models import Account, DailyRequests, DailySearches
from tests.support.api import set_limits


def queries_of(work):
    with CaptureQueriesContext(connection) as queries:
        work()
    return [query["sql"] for query in queries]


def clients(count, **values):
    return [{"code": f"P{number}"} | values for number in range(count)]


def test_changing_many_rules_takes_no_more_queries_than_changing_two():
    def apply(count, limit):
        rules = [{"client": f"P{n}", "limit": limit + n, "base_orders": 2} for n in range(count)]
        config.apply({"client": clients(20), "rule": rules})

    apply(20, 10)
    assert len(queries_of(lambda: apply(2, 20))) == len(queries_of(lambda: apply(20, 30.5)))
    assert sorted(Rule.objects.values_list("limit", flat=True)) == [30.5 + n for n in range(20)]


def test_an_update_can_set_a_secret_a_list_and_a_plan_made_by_the_same_file():
    config.apply({"client": clients(2)})
    sandbox = {"plan": "new", "scopes": ["a", 'b,"{c}'], "upstream_headers": {"X-Key": "hush"}}
    plan = {"name": "new", "rate_per_second": 1, "burst": 1, "daily_quota": 1}
    queries = queries_of(lambda: config.apply({"plan": [plan], "client": clients(2, sandbox=sandbox)}))
    assert list(Account.objects.values_list("plan__name", "scopes", "upstream_headers")) == 2 * [
        tuple(sandbox.values())
    ]
    assert "hush" not in "".join(queries)


def test_keys_load_in_three_queries_however_many_clients_there_are(api):
    config.apply({"client": clients(20, sandbox={"burst": 7})})
    assert len(queries_of(load_keys)) == 3


@pytest.mark.parametrize(
    ("dimensions", "batch_sizes"),
    [([0, 0, 0, 0], [3, 1]), ([2, 2, 1, 0], [2, 2]), ([5, 1, 5, 0], [1, 1, 1, 1])],
)
def test_a_batch_is_bounded_in_accounts_and_in_dimensions(monkeypatch, dimensions, batch_sizes):
    monkeypatch.setattr(moving, "ACCOUNTS_PER_BATCH", 3)
    monkeypatch.setattr(moving, "DIMENSIONS_PER_BATCH", 4)
    config.apply({"client": clients(4)})
    ids = sorted(Account.objects.values_list("pk", flat=True))
    Dimension.objects.bulk_create(
        Dimension(account_id=pk, carrier=f"C{n}", action="VERIFY", last_slot="2027-03-10T12:00Z")
        for pk, count in zip(ids, dimensions, strict=True)
        for n in range(count)
    )
    batches = moving.in_batches(ids)
    assert [len(batch) for batch in batches] == batch_sizes
    assert [pk for batch in batches for pk in batch] == ids


def test_a_record_holds_every_column_of_its_dimension(api, clock):
    api.verify()
    clock.evaluate()
    (record,), stored = records.load(Dimension.objects.all()), Dimension.objects.values().get()
    assert {name: getattr(record, "pk" if name == "id" else name) for name in stored} == stored


def test_meters_of_past_days_are_not_written_again(api, clock, monkeypatch):
    set_limits(burst=1000)
    api.search()
    clock.evaluate()
    clock.advance(24 * 3600)
    api.search()
    written, upsert = {}, bulk.upsert

    def note(model, rows, **options):
        written[model] = len(rows)
        upsert(model, rows, **options)

    monkeypatch.setattr(bulk, "upsert", note)
    clock.evaluate()
    assert (written[DailyRequests], written[DailySearches]) == (1, 1)
    assert list(DailySearches.objects.values_list("charged", flat=True)) == [1, 1]


def test_the_collector_resumes_after_a_failure_but_not_inside_another_pause():
    with collector.paused():
        with pytest.raises(ZeroDivisionError), collector.paused():
            _ = 1 / 0
        assert not gc.isenabled()
    with pytest.raises(ZeroDivisionError), collector.paused():
        _ = 1 / 0
    assert gc.isenabled()
