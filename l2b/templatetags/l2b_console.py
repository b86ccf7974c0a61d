"""The console's figures and small graphics."""

from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from django import template
from django.template.defaultfilters import pluralize
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from l2b.admin.console import charts
from l2b.admin.console.overview import Overview
from l2b.evaluation import actions
from l2b.evaluation.trials import Trial
from l2b.evaluation.trials.timelines import Timeline
from l2b.models import Carrier, Dimension
from l2b.models.contracts import Episode
from l2b.models.overrides import Kind
from l2b.policy import State, two_decimals
from l2b.policy.contracts import BREACH_PERCENT, ContractStanding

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
    left = int(length.total_seconds())
    parts: list[str] = []
    for unit, size in UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count:,} {unit}" if count else "")
    return " ".join(parts[:2]).strip() or "0 s"


@register.filter
def seconds(length: float | None) -> str:
    if length is None:
        return NOTHING
    return f"{round(length, 1):g} s" if length < 10 else duration(timedelta(seconds=round(length)))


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
def percentage(percent: float | Decimal) -> str:
    # Rounded down, so that 79.99 never reads as a threshold that it has not reached.
    return f"{int(Decimal(str(percent)) * 10) / 10:,}%"


@register.filter
def gauge(percent: float | Decimal, tone: str) -> SafeString:
    return format_html(
        '<span class="l2b-gauge l2b-{}">'
        '<svg viewBox="0 0 100 6" preserveAspectRatio="none" aria-hidden="true">'
        '<rect width="{}" height="6"/></svg>{}</span>',
        tone,
        min(100, round(percent)),
        percentage(percent),
    )


@register.filter
def used(standing: ContractStanding) -> str:
    return "" if standing.usage_percent is None else gauge(standing.usage_percent, standing.tone)


@register.filter
def fee(standing: ContractStanding, carrier: Carrier) -> str:
    return NOTHING if standing.fee is None else money(standing.fee, carrier.contract_currency)


@register.filter
def money(amount: Decimal, currency: str) -> str:
    return f"{amount:,.2f} {currency}"


@register.filter
def period(carrier: Carrier) -> str:
    days = carrier.contract_days
    return "calendar month" if carrier.is_monthly else f"rolling {days} day{pluralize(days)}"


@register.filter
def whole(number: float) -> str:
    return f"{round(number):,}"


@register.filter
def signed(number: float) -> str:
    return f"{round(number):+,}".replace("-", "\N{MINUS SIGN}")


@register.filter
def shedding(is_shed: dict[str, bool], client: str) -> str:
    return _shedding_badge(is_shed[client]) if client in is_shed else ""


@register.filter
def episode_status(episode: Episode) -> str:
    return "ended" if episode.ended_at else _shedding_badge(episode.is_shed)


def _shedding_badge(is_shed: bool) -> SafeString:
    tone, word = (State.CONTROL, "SHED") if is_shed else (State.WARNING, "WARNED")
    return format_html('<span class="l2b-badge l2b-{}">{}</span>', tone, word)


@register.inclusion_tag("l2b/admin/console/trend.html")
def trend(standings: Sequence[ContractStanding]) -> dict[str, Any]:
    """How much of a contract was used as each day ended."""
    usages = [float(standing.usage_percent or 0) for standing in standings]
    if len(usages) < 2:
        return {}
    return {
        "line": charts.Sparkline.of(usages, BREACH_PERCENT),
        "usages": usages,
        "tone": standings[-1].tone,
        "change": usages[-1] - usages[0],
        "days": len(usages) - 1,
    }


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
