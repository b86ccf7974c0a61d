from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from l2b import statements
from l2b.bookings import ledger
from l2b.models import Booking
from l2b.models.totals import AccountStatement
from ratelimits.models import Account, DailySearches
from tests.l2b.test_admin import url
from tests.portal.people import Person, csv_lines
from tests.support.api import configure, statuses
from tests.support.upstream import Reply

FEBRUARY = date(2027, 2, 1)


def account():
    return Account.objects.get(environment="live")


def set_plan(text):
    configure(f'[[plan]]\nname = "standard"\n{text}')


@pytest.fixture
def february(configured, clock):
    """5,001 searches and 2 bookings, with more of both just outside the month."""
    set_plan('price_per_excess_search = 0.005\ncurrency = "eur"')
    for day, charged in (
        (date(2027, 1, 31), 9),
        (FEBRUARY, 5000),
        (date(2027, 2, 28), 21),
        (date(2027, 3, 1), 1510),
    ):
        DailySearches.objects.create(account=account(), day=day, charged=charged, given_back=10)
    moments = (1, 31, 23, 59), (2, 1, 0, 0), (2, 28, 23, 59), (3, 1, 0, 0)
    ledger.record(
        ledger.Entry(account().pk, f"R{number}", "VJ", datetime(2027, *moment, tzinfo=UTC))
        for number, moment in enumerate(moments)
    )


def test_the_fee_is_the_price_of_searches_beyond_the_months_allowance(february, settings):
    settings.TIME_ZONE = "Asia/Shanghai"
    made = statements.for_account(account(), FEBRUARY)
    assert (made.searches, made.bookings, made.ratio) == (5001, 2, Decimal("2500.5"))
    assert (made.allowance, made.excess_searches) == (28 * 100 + 2 * 500, 1201)
    assert (made.fee, made.currency, made.complete) == (Decimal("6.01"), "EUR", True)


def test_the_current_month_counts_its_days_so_far(february):
    made = statements.for_account(account(), date(2027, 3, 10))
    assert (made.days, made.allowance, made.excess_searches, made.complete) == (10, 1500, 0, False)


def test_a_new_plan_does_not_rewrite_a_past_month(february, clock):
    statements.note_terms()
    clock.advance(30 * 86400)
    set_plan("price_per_excess_search = 1")
    statements.note_terms()
    prices = [
        statements.for_account(account(), month).price_per_excess_search for month in statements.months()[:2]
    ]
    assert prices == [1, Decimal("0.005")]


@pytest.mark.parametrize(("nets", "month", "bookings"), [("true", 2, 1), ("true", 3, 2), ("false", 2, 2)])
def test_a_cancellation_counts_where_the_plan_nets_it_and_it_fell_in_the_month(
    february, nets, month, bookings
):
    set_plan(f"net_cancellations = {nets}")
    ledger.cancel(Booking.objects.filter(reference="R1"), datetime(2027, month, 5, tzinfo=UTC))
    assert statements.for_account(account(), FEBRUARY).bookings == bookings


def test_a_plan_without_a_cap_or_a_price_charges_nothing(february):
    set_plan('searches_per_booking = ""\nprice_per_excess_search = ""')
    made = statements.for_account(account(), FEBRUARY)
    assert (made.allowance, made.excess_searches, made.fee) == (None, 0, None)


def test_ops_see_a_month_and_download_it(february, admin_client):
    chosen = {"month": "2027-02", "environment__exact": "live"}
    assert "6.01 EUR" in admin_client.get(url(AccountStatement, "changelist"), chosen).text
    saved = admin_client.get(url(AccountStatement, "export"), chosen).getvalue().decode()
    assert saved.splitlines()[1:] == ["2027-02,ACME,live,28,5001,2,2500.50,3800,1201,0.005,6.01,EUR,true"]


def test_calls_on_either_side_of_a_months_end_are_billed_in_their_own_month(
    api, upstream, clock, admin_client, admin_user, settings
):
    settings.TIME_ZONE = "Asia/Shanghai"
    set_plan(
        'mode = "observe"\nfree_searches_per_day = 1\nsearches_per_booking = 2\n'
        'price_per_excess_search = 0.5\ncurrency = "USD"'
    )

    def trade(searches, orders):
        assert statuses(api.search() for _ in range(searches)) == [200] * searches
        assert api.search(fail=1).json()["status"] == 1
        assert statuses(map(api.pay, orders)) == [200] * len(orders)

    def fail_after_midnight(received):
        clock.advance(1)
        return Reply({"status": 1})

    clock.move_to(datetime(2027, 3, 31, 23, 50, tzinfo=UTC))
    trade(20, ["VJ-1"])
    clock.evaluate()
    clock.move_to(datetime(2027, 3, 31, 23, 59, 59, tzinfo=UTC))
    trade(20, ["VJ-2"])
    upstream.reply = fail_after_midnight
    api.search()
    upstream.reply = None
    trade(5, ["VJ-2", "VJ-3"])
    clock.evaluate(2)

    owner = Person("owner@acme.example")
    admin_client.force_login(admin_user)
    for month, line in {
        "2027-03": "2027-03,ACME,live,31,40,2,20.00,35,5,0.5,2.50,USD,true",
        "2027-04": "2027-04,ACME,live,1,5,1,5.00,3,2,0.5,1.00,USD,false",
    }.items():
        for_ops = admin_client.get(url(AccountStatement, "export"), {"month": month})
        assert csv_lines(for_ops)[1:2] == csv_lines(owner.get("statement_file", month=month))[1:] == [line]
