from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from l2b.policy import Measure, Standing, State, Terms, advance, two_decimals

# 10,000 requests are allowed, so 7,999 are 79.99%.
TERMS = Terms(window_hours=24, limit=Decimal(10_000), base_orders=1)
STATES = {state[0]: state for state in State}


def test_the_worked_example():
    measure = Measure(
        requests=320, paid_orders=3, terms=Terms(window_hours=24, limit=Decimal(80), base_orders=2)
    )
    assert (measure.ratio, measure.allowed_requests, measure.usage_percent) == (64, 400, 80)
    assert advance(Standing(), measure).state == State.WARNING


@pytest.mark.parametrize(
    ("start", "usages", "expected"),
    [
        ("N", "79.99 80", "NW"),
        ("N", "150 150 150 150", "WWWC"),
        ("N", "80 100 100 99 100 100 100", "WWWWWWC"),
        ("C", "89 89 90 89 89 89", "CCCCCW"),
        ("C", "0 0 0 0 0 0", "CCWWWN"),
        ("W", "69 69 70 75", "WWWW"),
        ("W", "69 69 100 69 69 69", "WWWWWN"),
    ],
)
def test_the_state_table(start, usages, expected):
    standing, states = Standing(STATES[start]), ""
    for usage in usages.split():
        standing = advance(standing, Measure(int(Decimal(usage) * 100), 0, TERMS))
        states += standing.state[0]
    assert states == expected


@given(
    limit=st.decimals("0.01", "99999999.99", places=2),
    orders=st.integers(0, 10**7),
    percent=st.decimals("0.01", "9999.99", places=2),
    offset=st.integers(-1, 1),
)
def test_comparison_is_exact_at_the_boundary(limit, orders, percent, offset):
    boundary = Fraction(percent) / 100 * Fraction(limit) * (orders + 1)
    requests = max(0, int(boundary) + offset)
    assert Measure(requests, orders, TERMS._replace(limit=limit)).reaches(percent) == (requests >= boundary)


@pytest.mark.parametrize(
    ("number", "shown"),
    [("83.25", "83.25"), ("80.00", "80"), ("83.50", "83.5"), ("0.005", "0.01"), ("1E+3", "1000")],
)
def test_figures_have_two_decimals_and_no_trailing_zeros(number, shown):
    assert str(two_decimals(Decimal(number))) == shown
