"""Geometry for the console's SVG charts. Positions are whole numbers, which no locale respells."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

WIDTH, HEIGHT = 1000, 200


class Column(NamedTuple):
    day: date
    live: int
    saved: int
    x: int
    width: int
    live_top: int
    live_height: int
    saved_top: int
    saved_height: int


def daily_columns(calls: Mapping[date, tuple[int, int]], first: date, days: int) -> list[Column]:
    """Each day's saved calls stacked on its live ones."""
    tallest = max(map(sum, calls.values()), default=0) or 1
    pitch, columns = WIDTH / days, []
    for position in range(days):
        day = first + timedelta(days=position)
        live, saved = calls.get(day, (0, 0))
        low, high = round(live * HEIGHT / tallest), round(saved * HEIGHT / tallest)
        x, width = round(pitch * (position + 0.12)), round(pitch * 0.76)
        columns.append(Column(day, live, saved, x, width, HEIGHT - low, low, HEIGHT - low - high, high))
    return columns


def across(moment: datetime, start: datetime, end: datetime) -> int:
    return round((moment - start) / (end - start) * WIDTH)


class UsageLine(NamedTuple):
    start: datetime
    end: datetime
    peak: float
    points: str
    warn_y: int
    control_y: int

    @classmethod
    def of(cls, usages: Sequence[tuple[datetime, float]], warn: float, control: float) -> "UsageLine | None":
        if len(usages) < 2:
            return None
        start, end, peak = usages[0][0], usages[-1][0], max(usage for _, usage in usages)

        def y(usage: float) -> int:
            return round(HEIGHT - usage / (max(peak, control) * 1.1) * HEIGHT)

        points = " ".join(f"{across(moment, start, end)},{y(usage)}" for moment, usage in usages)
        return cls(start, end, peak, points, y(warn), y(control))


class Sparkline(NamedTuple):
    points: str
    limit_y: int

    @classmethod
    def of(cls, values: Sequence[float], limit: float) -> "Sparkline":
        """Two values or more, evenly spaced."""

        def y(value: float) -> int:
            return round(HEIGHT - value / (max(*values, limit) * 1.1) * HEIGHT)

        pitch = WIDTH / (len(values) - 1)
        return cls(" ".join(f"{round(n * pitch)},{y(value)}" for n, value in enumerate(values)), y(limit))
