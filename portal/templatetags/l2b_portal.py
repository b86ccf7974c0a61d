"""How the portal writes figures, times and states. None of it depends on the host project's settings."""

import math
import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from django import template
from django.utils import dateformat, formats, timesince, timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django_stubs_ext import StrOrPromise

from l2b.policy import State, two_decimals
from l2b.usage import OpenEpisode, Shedding

register = template.Library()

TONES: dict[str, str] = {State.NORMAL: "good", State.WARNING: "warn", State.CONTROL: "bad"}
CODE = re.compile(r"`([^`]+)`")


@register.simple_tag(takes_context=True)
def here(context: template.Context, name: str, *args: Any) -> str:
    """The URL of another page of this account."""
    return str(context["visit"].url(name, *args))


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" aria-hidden="true"><use href="#icon-{}"/></svg>', name)


@register.filter
def badge(label: str, tone: str = "") -> SafeString:
    """A word and a shape as well as a colour. A state brings its own tone."""
    tone = tone or TONES.get(label, "")
    return format_html('<span class="badge {}">{}{}</span>', tone, icon(tone) if tone else "", label)


@register.filter
def tone(episode: OpenEpisode) -> str:
    if episode.state == Shedding.SHED:
        return "bad"
    return "warn" if episode.state == Shedding.WARNED and episode.orders_needed else "info"


@register.filter
def meter(percent: float) -> SafeString:
    bar = '<svg class="meter" aria-hidden="true"><rect width="{}%" height="100%"/></svg>'
    return format_html(bar, f"{min(percent, 100):.1f}")


@register.filter
def number(value: float | Decimal | None) -> str:
    """As the headers round it, with the thousands grouped."""
    if value is None:
        return "\N{EN DASH}"
    return formats.number_format(two_decimals(Decimal(str(value))), use_l10n=True, force_grouping=True)


@register.filter
def moment(value: datetime) -> str:
    return dateformat.format(value.astimezone(UTC), _("j M Y, H:i")) + " UTC"


@register.filter
def tick(value: datetime) -> str:
    """On an axis: the date at midnight, and otherwise the time."""
    value = value.astimezone(UTC)
    return dateformat.format(value, "H:i" if value.hour or value.minute else _("j M"))


@register.filter
def ago(value: datetime) -> SafeString:
    is_recent = timezone.now() - value < timedelta(minutes=1)
    words = _("just now") if is_recent else _("%(time)s ago") % {"time": timesince.timesince(value, depth=1)}
    return format_html('<time datetime="{}" title="{}">{}</time>', value.isoformat(), moment(value), words)


@register.filter
def duration(value: timedelta) -> str:
    """Rounded up, so that waiting this long is always enough."""
    if (seconds := math.ceil(value.total_seconds())) < 60:
        return ngettext("%d second", "%d seconds", seconds) % seconds
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    parts = (_("%d h") % hours, hours), (_("%d min") % minutes, minutes)
    return " ".join(words for words, amount in parts if amount)


@register.filter
def prose(text: StrOrPromise) -> SafeString:
    """Plain text in which backticks mark code."""
    return mark_safe(CODE.sub(r"<code>\1</code>", escape(str(text))))
