from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from l2b.policy import Measure, Standing, State, Terms, advance
from l2b.policy.replay import SECOND, Replay, Series

HOUR = 3600
SLOTS = range(6 * HOUR, 60 * HOUR, 900)

seconds = st.integers(1, 60 * 12).map(lambda slot: slot * 300)
streaks = st.integers(1, 4)


def series(points):
    return Series(second * SECOND + amount for second, amount in points)


def every_slot(standing, terms, requests, orders):
    for slot in SLOTS:
        totals = (sum(n for at, n in points if slot - 6 * HOUR < at <= slot) for points in (requests, orders))
        before, standing = standing, advance(standing, Measure(*totals, terms))
        if standing.state != before.state:
            yield slot, standing.state


@given(
    st.sampled_from(State).map(Standing),
    st.builds(
        lambda *numbers, **streaks: Terms(6, *numbers, **streaks),
        st.sampled_from([Decimal(5), Decimal("12.5")]),
        st.integers(1, 2),
        control_after=streaks,
        release_after=streaks,
        recover_after=streaks,
    ),
    st.lists(st.tuples(seconds, st.integers(0, 12)), min_size=10, max_size=60),
    st.lists(st.tuples(seconds, st.just(1)), max_size=12),
)
def test_skipping_slots_changes_no_transition(standing, terms, requests, orders):
    skipping = Replay(terms, SLOTS).transitions(standing, series(requests), series(orders))
    assert list(skipping) == list(every_slot(standing, terms, requests, orders))


def test_a_steady_month_sums_few_windows(monkeypatch):
    windows, between = [], Series.between
    monkeypatch.setattr(Series, "between", lambda *given: windows.append(given) or between(*given))
    slots = range(24 * HOUR, 31 * 24 * HOUR, 300)
    requests = series((second, 1) for second in range(300, slots.stop, 300))
    assert list(Replay(Terms(24, Decimal(400), 2), slots).transitions(Standing(), requests, Series())) == []
    assert len(windows) < len(slots) / 40
