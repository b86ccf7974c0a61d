import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from l2b.policy import lifetimes
from l2b.policy.lifetimes import POOLED, Lifetime, Model, Seen, Terms

TERMS = Terms(900, 0.02, learns=True)

counts = st.integers(0, 10**6)
seconds = st.just(0) | st.floats(1e-6, 1e9)
evaluations = st.lists(
    st.dictionaries(
        st.tuples(st.sampled_from(["", "A", "B"]), st.integers(0, lifetimes.UNKNOWN_BAND)),
        st.builds(Seen, counts, counts, counts, seconds, counts),
        max_size=4,
    ),
    max_size=20,
)


def learned(evaluations, model=None):
    model = model or Model.cautious(TERMS, 300)
    for seen in evaluations:
        model.learn(seen, TERMS)
    return model


def rate(model, market, band=0):
    return model.pace.lifetime(TERMS, model.rate_of(market), band).rate


@given(evaluations, st.floats(0, 2000))
def test_whatever_it_has_seen_a_lifetime_is_finite_and_within_the_longest(evaluations, age):
    model = learned(evaluations)
    lifetime = model.pace.lifetime(TERMS, model.rate_of("A"), 0)
    assert 0 < lifetime.rate < math.inf
    assert 0 < lifetime.at_most <= TERMS.longest
    assert not lifetime.allows(age, age) or age <= lifetime.at_most * 1.000001


@given(st.floats(0, 10), st.floats(0.001, 1e6))
def test_a_price_that_changed_lasted_at_most_half_the_time(rate, age):
    assert 0 < Lifetime(900, rate).evidence(age, age, True)[1] <= age / 2


def test_it_tells_markets_and_days_to_departure_apart():
    seen = {("A", 0): Seen(changes=8, exposure=100), ("A", 4): Seen(changes=2, exposure=100)}
    model = learned([seen | {("B", 4): Seen(changes=2, exposure=10_000)}] * 60)
    assert [rate(model, *each) for each in (("A", 0), ("A", 4), ("B", 4))] == pytest.approx(
        [0.08, 0.02, 0.0002], rel=0.2
    )


def test_it_follows_a_sale_and_its_end_within_three_evaluations():
    usual, sale = ({("A", 0): Seen(changes=changes, exposure=1000)} for changes in (10, 80))
    model = learned([usual] * 100 + [sale] * 3)
    assert rate(model, "A") == pytest.approx(0.08, rel=0.3)
    assert rate(learned([usual] * 3, model), "A") == pytest.approx(0.01, rel=0.4)


def test_the_budget_grows_only_while_it_holds_something_back():
    def budget(**more):
        return learned([{("A", 0): Seen(answers=200, changes=1, exposure=900, **more)}] * 10).budget

    assert budget(risk=20, cut_short=5) < budget() < 0.1 < budget(cut_short=5)


def test_it_tracks_the_busiest_markets_and_pools_the_rest():
    seen = {(str(number), 0): Seen(answers=number + 1, exposure=1) for number in range(5100)}
    assert learned([seen]).markets.keys() == {POOLED, *map(str, range(100, 5100))}
