"""Ops' purges of kept results, from the console or the command line."""

import time
from typing import Any

from django import forms
from django.apps import apps
from django.core.exceptions import ValidationError
from django.template.defaultfilters import pluralize

from l2b.audit import entries
from l2b.gate.searches import LONGEST_MARKET
from l2b.models.carriers import SANDBOX_CARRIERS, Carrier, normalise_code
from l2b.models.reuse import ReusedRoute
from l2b.reuse import results


class PurgeForm(forms.Form):
    route = forms.CharField(required=False)
    carrier = forms.CharField(required=False, max_length=100)
    # Any is taken, since only a route's busiest markets are on record.
    market = forms.CharField(required=False, max_length=LONGEST_MARKET)

    def clean_route(self) -> str:
        route: str = self.cleaned_data["route"]
        if route and route not in _routes():
            raise ValidationError(f"There is no route {route}. Give its path, such as /search.do.")
        return route

    def clean_carrier(self) -> str:
        code = normalise_code(self.cleaned_data["carrier"])
        if code and code not in SANDBOX_CARRIERS and not Carrier.objects.filter(code=code).exists():
            raise ValidationError(f"There is no carrier {code}.")
        return code

    def clean_market(self) -> str:
        return str(self.cleaned_data["market"]).upper()

    def clean(self) -> None:
        if not self.errors and not any(self.cleaned_data.values()):
            raise ValidationError("Name a route, a carrier or a market to purge.")


def purge(asked: dict[str, Any]) -> str:
    """Returns what to tell whoever asked. Raises ValidationError or RedisUnavailable."""
    form = PurgeForm(asked)
    if not form.is_valid():
        raise ValidationError([error for errors in form.errors.as_data().values() for error in errors])
    given = {name: value for name, value in form.cleaned_data.items() if value}
    count = results.purge(time.time(), **given)
    subject = ", ".join(f"{name} {value}" for name, value in given.items())
    entries.note(ReusedRoute, "purged", subject, given | {"results": count})
    if not count:
        return f"Purged 0 results: none was kept for {subject}."
    return f"Purged {count:,} result{pluralize(count)} for {subject}."


def _routes() -> set[str]:
    """Paths, and the whole names that the Savings page has. Any route may keep results to degrade to."""
    names = set(ReusedRoute.objects.values_list("name", flat=True))
    paths = set(map(results.path_in, names))
    if apps.is_installed("l2b.gateway"):
        paths.update(apps.get_model("l2b_gateway", "Route").objects.values_list("path", flat=True))
    return names | paths
