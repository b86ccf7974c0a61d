"""Where each mark of a chart goes, in percent of its box, so that text keeps its size on any screen."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from typing import Any

from l2b.policy import State, Terms
from portal.history import Sample

Point = tuple[float, float]

TIME_TICKS = 4
SHORTEST_BAR = 3  # so that a day with nothing still has its place
NARROWEST_LABELLED_BAND = 22


def usage_chart(samples: Sequence[Sample], terms: Terms, start: datetime, end: datetime) -> dict[str, Any]:
    """Usage against the thresholds, over a band for each spell in WARNING or CONTROL."""
    highest = max([float(terms.control_percent), *(sample.usage or 0 for sample in samples)])
    step = _round_step(highest / 4)
    top = step * (highest * 1.05 // step + 1)

    def x(at: datetime) -> float:
        return min(100, round(100 * ((at - start) / (end - start)), 1))

    def y(usage: float) -> float:
        return round(100 - 100 * usage / top, 1)

    runs = [
        # Evaluations may be seconds apart, and one point for each position is enough.
        list({x(sample.at): y(sample.usage or 0) for sample in run}.items())
        for is_hidden, run in groupby(samples, lambda sample: sample.usage is None)
        if not is_hidden
    ]
    spells = [(x(next(spell).at), state) for state, spell in groupby(samples, lambda sample: sample.state)]
    bands = [
        {"state": state, "x": min(left, 99.7), "width": max(0.3, round(right - left, 1))}
        | {"is_labelled": right - left >= NARROWEST_LABELLED_BAND}
        for (left, state), (right, _) in pairwise([*spells, (100, "")])
        if state != State.NORMAL
    ]
    thresholds = {State.WARNING: terms.warn_percent, State.CONTROL: terms.control_percent}
    return {
        "lines": [_points(run) for run in runs],
        "latest": runs[-1][-1] if runs else None,
        "bands": bands,
        "thresholds": [(state, percent, y(float(percent))) for state, percent in thresholds.items()],
        "levels": [(level * step, y(level * step)) for level in range(round(top / step) + 1)],
        "times": [(at, x(at)) for at in _round_times(start, end)],
    }


def sparkline(values: Sequence[float]) -> str:
    if len(values) < 2:
        return ""
    top = max(100, *values)
    return _points((100 * at / (len(values) - 1), 100 - 100 * value / top) for at, value in enumerate(values))


def bars(values: Sequence[int]) -> list[dict[str, float]]:
    slot, top = 100 / len(values), max(1, *values)
    heights = [max(SHORTEST_BAR, round(100 * value / top, 1)) for value in values]
    return [
        {
            "x": round(slot * (at + 0.12), 2),
            "width": round(slot * 0.76, 2),
            "y": round(100 - height, 1),
            "height": height,
        }
        for at, height in enumerate(heights)
    ]


def _points(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _round_step(least: float) -> float:
    magnitude: float = 10 ** math.floor(math.log10(least))
    return next(step * magnitude for step in (1, 2, 2.5, 5, 10) if step * magnitude >= least)


def _round_times(start: datetime, end: datetime) -> list[datetime]:
    step = (end - start) / TIME_TICKS
    first = start + timedelta(seconds=-start.timestamp() % step.total_seconds())
    return [first + step * tick for tick in range(TIME_TICKS)]
