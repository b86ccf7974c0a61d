"""The console's figures and small graphics."""

from datetime import timedelta
from decimal import Decimal
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from l2b.admin.console import charts
from l2b.admin.console.overview import Overview
from l2b.evaluation import actions
from l2b.evaluation.trials import Trial
from l2b.evaluation.trials.timelines import Timeline
from l2b.models import Dimension
from l2b.models.overrides import Kind
from l2b.policy import two_decimals

register = template.Library()

UNITS = [("d", 86_400), ("h", 3600), ("min", 60), ("s", 1)]
OVERRIDDEN: dict[str, str] = {Kind.EXEMPT: "Exempt", Kind.FORCE: "Forced", Kind.CONTROL_OFF: "Off"}
NOTHING = "\N{EN DASH}"


@register.simple_tag
def dashboard_overview() -> Overview:
    return Overview()


@register.simple_tag
def routes_unlike_their_preset() -> list[str]:
    from l2b.gateway.differences import from_presets  # the gateway is an optional app

    return list(dict.fromkeys(str(each.route) for each in from_presets()))


register.filter(actions.is_never_controlled)


@register.filter
def figure(number: Any) -> str:
    return NOTHING if number in (None, "") else f"{two_decimals(Decimal(number)):,}"


@register.filter
def duration(length: timedelta) -> str:
    """In its two largest units, such as 3 h 20 min."""
    seconds = int(length.total_seconds())
    parts: list[str] = []
    for unit, size in UNITS:
        count, seconds = divmod(seconds, size)
        if count or parts:
            parts.append(f"{count:,} {unit}" if count else "")
    return " ".join(parts[:2]).strip() or "0 s"


@register.filter
def mode(dimension: Dimension) -> str:
    """The mode in effect, or the override that decides it."""
    if dimension.terms is None:
        return "No rule"
    return OVERRIDDEN.get(dimension.override) or dimension.terms.mode.capitalize()


@register.filter
def badge(state: str) -> SafeString:
    return format_html('<span class="l2b-badge l2b-{0}">{0}</span>', state)


@register.filter
def gauge(percent: float | Decimal, tone: str) -> SafeString:
    # Rounded down, so that 79.99 never reads as a threshold that it has not reached.
    return format_html(
        '<span class="l2b-gauge l2b-{}">'
        '<svg viewBox="0 0 100 6" preserveAspectRatio="none" aria-hidden="true">'
        '<rect width="{}" height="6"/></svg>{}%</span>',
        tone,
        min(100, round(percent)),
        f"{int(Decimal(str(percent)) * 10) / 10:,}",
    )


@register.filter
def timeline(course: Timeline, trial: Trial) -> SafeString:
    spans = set()
    for episode in course.episodes:
        left, right = (
            charts.across(moment, trial.start, trial.end) for moment in (episode.start, episode.end)
        )
        width = max(right - left, 3)
        spans.add((episode.state, min(left, charts.WIDTH - width), width))
    # CONTROL is drawn last, so that a short one shows.
    rectangles = format_html_join(
        "", '<rect class="l2b-{}" x="{}" width="{}" height="1"/>', sorted(spans, reverse=True)
    )
    return format_html(
        '<svg class="l2b-timeline" viewBox="0 0 {} 1" preserveAspectRatio="none" aria-hidden="true">{}</svg>',
        charts.WIDTH,
        rectangles,
    )
