"""The promises of an enforced contract, for any clients and any history."""

import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from l2b.policy import sharing
from l2b.policy.contracts import DAY, Day, Period
from l2b.policy.sharing import Client, Shares, share

INTERVAL, LIMIT, SLACK = 300, 100, 1e-6

amounts = st.integers(0, 300) | st.integers(0, 100_000)
clients = st.lists(
    st.builds(
        Client,
        looks=amounts,
        orders=st.integers(0, 3) | st.integers(0, 1000),
        searches=amounts,
        other_looks=st.integers(0, 20),
        earlier_looks=amounts,
        earlier_orders=st.integers(0, 1000),
        granted_orders=st.sampled_from([0, 0, 5]),
        is_exempt=st.sampled_from([False, False, False, True]),
        is_warned=st.booleans(),
    ),
    max_size=8,
).map(lambda found: dict(enumerate(found)))
periods = st.builds(
    Period,
    limit=st.just(LIMIT),
    base_orders=st.integers(0, 5),
    days=st.lists(st.builds(Day, amounts, st.integers(0, 1000)), min_size=1, max_size=5),
    is_monthly=st.booleans(),
    seconds_left=st.integers(1, DAY),
)
anywhere = given(periods, clients)
settings.register_profile("sharing", settings(), max_examples=300)
often = settings.get_profile("sharing")


def most_of_the_trickles(period):
    return 0.02 * period.allowance * INTERVAL / period.seconds


@often
@anywhere
def test_a_client_within_the_limit_or_exempt_is_never_shed(period, clients):
    shares = share(period, clients, INTERVAL)
    for key, client in clients.items():
        if client.is_exempt or client.looks <= LIMIT * (client.orders + client.granted_orders):
            assert key not in shares.short | shares.searches.keys()


@often
@anywhere
def test_nobody_is_shed_before_it_is_warned_and_nobody_falls_to_zero(period, clients):
    for key, most in share(period, clients, INTERVAL).searches.items():
        assert clients[key].is_warned
        assert 0 < most < math.inf


@often
@anywhere
def test_with_no_room_the_trickles_take_at_most_two_percent(period, clients):
    over = replace(period, days=[*period.days[:-1], Day(10**12, period.days[-1].orders)])
    shares = share(over, clients, INTERVAL)
    assert sum(shares.searches.values()) <= most_of_the_trickles(over) + SLACK
    assert shares.is_beyond_control


@often
@anywhere
def test_a_rolling_contract_never_gives_out_more_than_is_left(period, clients):
    period = replace(period, is_monthly=False)
    shares = share(period, clients, INTERVAL)
    given_out = sum(min(most, clients[key].searches) for key, most in shares.searches.items())
    assert given_out <= max(period.allowance - period.looks, 0) + most_of_the_trickles(period) + SLACK


@often
@anywhere
def test_room_goes_first_to_those_most_likely_to_book(period, clients):
    clients = {key: client._replace(is_warned=True) for key, client in clients.items()}
    shares = share(period, clients, INTERVAL)
    for short in shares.short:
        for key, most in shares.searches.items():
            if clients[key].cost(LIMIT) > clients[short].cost(LIMIT):
                assert most <= most_of_the_trickles(period) + SLACK


def test_spare_room_is_used():
    month = [Day(5000, 100)] * 30
    everyone = {"good": Client(50_000, 3000, 10), "robot": Client(100_000, 0, 100, is_warned=True)}
    for is_monthly in (False, True):
        shares = share(Period(LIMIT, 0, month, is_monthly, DAY), everyone, INTERVAL)
        assert (shares.short, shares.searches["robot"] >= 200) == (set(), True)


def test_a_robot_is_not_shed_while_a_fifth_of_the_contract_is_free():
    robot = {"robot": Client(8000, 0, 100, is_warned=True)}
    for is_monthly in (False, True):
        assert not share(Period(LIMIT, 100, [Day(8000, 0)], is_monthly, DAY), robot, INTERVAL).short


def test_room_that_will_drop_out_at_midnight_is_not_given_out():
    days = [Day(0, 100), *[Day(10_000, 100)] * 29]
    robot = {"robot": Client(100_000, 0, 100, is_warned=True)}
    assert share(Period(LIMIT, 0, days[::-1], False, 60), robot, INTERVAL).searches["robot"] > 1
    assert share(Period(LIMIT, 0, days, False, 60), robot, INTERVAL).searches["robot"] < 1


def test_a_newcomer_can_make_its_first_order_while_the_contract_is_over():
    everyone = {"robot": Client(10_000, 0, 100), "new": Client(LIMIT, 0, 10)}
    assert share(Period(LIMIT, 0, [Day(10_100, 0)], False, DAY), everyone, INTERVAL).short == {"robot"}


def test_a_client_exactly_at_a_fractional_limit_is_within_it():
    exact = {"fair": Client(123, 15, 20, is_warned=True)}
    assert share(Period(8.2, 0, [Day(123, 15)], False, DAY), exact, INTERVAL) == (set(), {}, False)


@pytest.mark.parametrize(
    ("afterwards", "evaluations"),
    [
        (Shares(set(), {"fair": 9}, False), sharing.QUIET_EVALUATIONS),
        (Shares({"robot"}, {"robot": 1}, False), sharing.QUIET_EVALUATIONS),
        (Shares({"robot"}, {"robot": 1, "fair": 9}, False), sharing.QUIET_EVALUATIONS_AT_RISK),
    ],
    ids=["room for all", "within the limit", "others are still shed"],
)
def test_an_episode_ends_only_after_a_run_of_quiet_evaluations(afterwards, evaluations):
    quiet, lasted = Shares({"fair"}, {}, False).quiet_after("fair", 5), 0
    while quiet is not None:
        quiet, lasted = afterwards.quiet_after("fair", quiet), lasted + 1
    assert lasted == evaluations


def test_what_a_client_did_before_its_record_counts_but_cannot_outweigh_it():
    shed_since = Client(50, 0, 10)
    robot, fair = (shed_since._replace(earlier_looks=10**6, earlier_orders=each) for each in (0, 9000))
    assert fair.cost(LIMIT) < shed_since.cost(LIMIT) < robot.cost(LIMIT)
    assert fair._replace(looks=100_000).cost(LIMIT) > 0.98


def test_the_forecast_carries_on_at_the_last_week_s_pace():
    ten_and_a_half_days = [*[Day(900, 9)] * 4, *[Day(100, 2)] * 6, Day(50, 1)]
    assert Period(LIMIT, 0, ten_and_a_half_days, True, 19.5 * DAY).forecast() == (6200, 88)
    assert Period(LIMIT, 0, [Day()] * 29 + [Day(50, 1)], False, DAY / 2).forecast() == (3000, 60)


def test_a_young_month_is_forecast_from_the_last_one_s_end():
    assert Period(LIMIT, 0, [Day(50, 0)], True, 29.5 * DAY, [Day(100, 2)] * 6).forecast().looks == 3000


def test_a_burst_of_searches_is_not_taken_for_a_burst_of_orders():
    clients = {"good": Client(100_000, 3000, 20_000), "robot": Client(199_000, 0, 500, is_warned=True)}
    shares = share(Period(LIMIT, 0, [Day(9900, 100)] * 30, False, DAY), clients, INTERVAL)
    assert shares.searches["robot"] < 1
