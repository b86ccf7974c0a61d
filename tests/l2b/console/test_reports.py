import csv
import io
from datetime import UTC, datetime

import pytest

from l2b import tasks
from l2b.evaluation import looks
from l2b.models.contracts import AirlineCount
from l2b.models.reports import ContractMonth
from tests.l2b.console.test_pages import url, words


@pytest.fixture
def carrier(past, clock):
    carrier = past.contract(limit=100, period="month", price=0.01, currency="EUR")
    past.days(past.account("GOOD"), range(4), 500, orders=10)
    past.days(past.account("ROBOT"), [0], 6000, rejected=9)
    looks.enter(AirlineCount(carrier=carrier, looks=9000))
    tasks.prune()
    return carrier


@pytest.fixture
def prune_on(clock):
    def prune_on(*day):
        clock.move_to(datetime(*day, 0, 30, tzinfo=UTC))
        clock.evaluate()
        tasks.prune()

    return prune_on


@pytest.fixture
def ops(client, admin_user):
    """Logged in afresh, however much time has passed."""

    def get(*arguments):
        client.force_login(admin_user)
        return client.get(*arguments)

    return get


@pytest.fixture
def march(ops):
    def march(table="airlines"):
        response = ops(url("contractmonth_export", table), {"month": "2027-03"})
        return list(csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig"))))

    return march


def test_the_report_has_the_consoles_figures(carrier, clock, ops, march):
    clock.evaluate()
    report = words(ops(url("contractmonth_change", ContractMonth.objects.get().pk)))
    console = words(ops(url("carrierratio_change", carrier.pk)))
    for figures in ("Contract used 225%", "Looks 9,000 4,000 allowed", "50.00 EUR", "ROBOT 6,000 75.0% 0"):
        assert figures in report
        assert figures in console
    assert "50.00 EUR" in ops(url("contractmonth_changelist")).text
    (row,) = march()
    expected = {"looks": "9000", "extra_looks": "1000", "usage_percent": "225", "fee": "50.00"}
    assert expected.items() <= row.items()
    assert [list(row.values())[2:] for row in march("partners")] == [
        ["ROBOT", "6000", "0", "9", "6000", "75", "0", "100"],
        ["GOOD", "2000", "40", "0", "0", "25", "100", "0"],
    ]


def test_one_airlines_partners_are_exported_alone(carrier, past, api, ops):
    past.contract("5J", limit=100)
    past.days(api.account, [0], 10, carrier="5J")
    tasks.prune()
    export = ops(url("contractmonth_export", "partners"), {"month": "2027-03", "carrier": "5J"})
    assert export.getvalue().splitlines()[1:] == [b"2027-03,5J,ACME,10,0,0,10,100,0,100"]


def test_a_month_keeps_its_terms_and_takes_late_counts_but_nothing_of_the_next(
    carrier, past, api, clock, prune_on, march
):
    assert march()[0]["complete"] == "false"
    clock.move_to(datetime(2027, 4, 1, 0, 10, tzinfo=UTC))
    past.contract(limit=5, period="rolling", days=2, price=1)
    past.days(api.account, [0, 1], 100, orders=1)
    looks.enter(AirlineCount(carrier=carrier, looks=1))
    for day in (1, 5, 6):
        prune_on(2027, 4, day)
        (row,) = march()
        assert (row["looks"], row["orders"], row["fee"]) == ("9100", "41", "50.00")
        assert (row["contract_limit"], row["last_day"], row["complete"]) == ("100.00", "2027-03-31", "true")


def test_a_rolling_contract_shows_the_period_that_ended_with_the_month(past, api, clock, prune_on, march):
    past.contract(limit=100, days=7)
    clock.move_to(datetime(2027, 3, 31, 12, tzinfo=UTC))
    past.days(api.account, range(10), 10)
    tasks.prune()
    prune_on(2027, 4, 2)
    assert [(row["first_day"], row["looks"]) for row in march()] == [("2027-03-25", "70")]


def test_it_outlasts_the_days_and_the_carrier_for_13_months(past, api, prune_on, march):
    carrier = past.contract("ZZ", limit=100)
    past.days(api.account, [0], 10, carrier="ZZ")
    tasks.prune()
    prune_on(2027, 4, 1)
    before = march(), march("partners")
    assert all(before)
    prune_on(2027, 5, 1)
    carrier.delete()
    prune_on(2028, 4, 30)
    assert (march(), march("partners")) == before
    prune_on(2028, 5, 1)
    assert not ContractMonth.objects.filter(month="2027-03-01").exists()


def test_staff_without_the_permission_get_none_of_it(carrier, client, django_user_model):
    client.force_login(django_user_model.objects.create(username="other", is_staff=True))
    for address in (
        url("contractmonth_changelist"),
        url("contractmonth_change", ContractMonth.objects.get().pk),
        url("contractmonth_export", "partners"),
    ):
        assert client.get(address).status_code == 403
