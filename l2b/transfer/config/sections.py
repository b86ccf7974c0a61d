"""The kinds of entry in a configuration file, and the models they stand for."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cached_property
from textwrap import shorten
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.apps import apps
from django.db.models import Field, Model, QuerySet

from l2b.evaluation import actions
from ratelimits.models import Environment
from ratelimits.models.plans import SANDBOX_PLAN

STORED = "stored:"


class Entry(NamedTuple):
    place: str  # where it is in the file, for messages
    values: dict[str, Any]


class Section:
    def __init__(
        self, name: str, model: str, identity: tuple[str, ...], secrets: tuple[str, ...] = ()
    ) -> None:
        self.name = name
        self.model_label = model
        self.identity = identity
        self.secrets = secrets

    @cached_property
    def model(self) -> type[Model]:
        return apps.get_model(self.model_label)

    @property
    def is_installed(self) -> bool:
        return self.model_label.partition(".")[0] in apps.app_configs

    @cached_property
    def fields(self) -> "dict[str, Field[Any, Any]]":
        return {
            field.name: field for field in self.model._meta.fields if field.editable and not field.primary_key
        }

    @cached_property
    def references(self) -> list[str]:
        return [name for name, field in self.fields.items() if field.is_relation]

    def stored(self) -> QuerySet[Any]:
        return self.model._default_manager.select_related(*self.references).order_by("pk")

    def exported(self, row: Any) -> dict[str, Any]:
        """Empty fields too, because one that is left out would keep whatever is stored."""
        named = {name: value for name in self.identity if (value := getattr(row, name))}
        others = {name: getattr(row, name) for name in self.fields if name not in self.identity}
        return {name: value for name, value in (named | others).items() if name not in self.secrets}

    def with_stored_secrets(
        self, entries: Iterable[Entry], rows: Iterable[Any], notes: list[str]
    ) -> Iterable[Entry]:
        """Put back what `exported` could only point to. An entry that this cannot be done for gets a note."""
        return entries

    def entries(self, document: dict[str, list[dict[str, Any]]]) -> Iterator[Entry]:
        for number, table in enumerate(document.get(self.name, []), start=1):
            named = (
                self.shown(name, table[name]) for name in self.identity if isinstance(table.get(name), str)
            )
            yield Entry(f"{self.name} {number} ({' '.join(named) or 'unnamed'})", self.values_of(table))

    def values_of(self, table: dict[str, Any]) -> dict[str, Any]:
        return table

    def defaults(self, values: dict[str, Any]) -> dict[str, Any]:
        """For a new row, beyond the model's own."""
        return {}

    def shown(self, name: str, value: Any) -> str:
        if name in self.secrets:
            return "(hidden)"
        return shorten(str(value), 200, placeholder="…") if "\n" in str(value) else str(value)

    def describe(self, row: Model) -> str:
        named = (self.shown(name, value) for name in self.identity if (value := getattr(row, name)))
        return f"{self.name} {' '.join(named)}"

    def problems_once_written(
        self, created: list[Any], updated: list[Any], notes: list[str]
    ) -> Iterable[str]:
        """Those that show only beside the other entries."""
        return ()

    def may_prune(self, row: Any) -> bool:
        return True

    def is_listed_when_absent(self, row: Any) -> bool:
        return True


class Upstreams(Section):
    def problems_once_written(
        self, created: list[Any], updated: list[Any], notes: list[str]
    ) -> Iterable[str]:
        return _conflicts(upstream__in=updated) if updated else ()


class Rules(Section):
    def problems_once_written(
        self, created: list[Any], updated: list[Any], notes: list[str]
    ) -> Iterator[str]:
        known = actions.names() if created else []
        for action in sorted({rule.action for rule in created} - {"", *known}):
            if close := get_close_matches(action, known, n=1, cutoff=0.8):
                yield f"rule: action: No route has the action {action}. Did you mean {close[0]}?"
            else:
                notes.append(f"No route has the action {action} yet, so its rule covers no call.")


class Plans(Section):
    def is_listed_when_absent(self, row: Any) -> bool:
        return bool(row.name != SANDBOX_PLAN)


class Clients(Section):
    def values_of(self, table: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in table.items() if not _is_account(name, value)}

    def defaults(self, values: dict[str, Any]) -> dict[str, Any]:
        return {"name": values.get("code", "")}

    def may_prune(self, row: Any) -> bool:
        return False


class Accounts(Section):
    """The `live` and `sandbox` tables inside a client's."""

    def entries(self, document: dict[str, list[dict[str, Any]]]) -> Iterator[Entry]:
        for number, client in enumerate(document.get("client", []), start=1):
            tables: dict[str, Any] = {Environment.SANDBOX.value: {}, **client}
            for environment, table in tables.items():
                if _is_account(environment, table) and isinstance(client.get("code"), str):
                    values = table | {"client": client["code"], "environment": environment}
                    yield Entry(f"client {number} ({client['code']}), {environment}", values)

    def defaults(self, values: dict[str, Any]) -> dict[str, Any]:
        return {"plan": SANDBOX_PLAN} if values["environment"] == Environment.SANDBOX else {}

    def is_listed_when_absent(self, row: Any) -> bool:
        return False


class Routes(Section):
    def problems_once_written(
        self, created: list[Any], updated: list[Any], notes: list[str]
    ) -> Iterable[str]:
        return _conflicts(pk__in=[route.pk for route in created + updated]) if created or updated else ()

    def describe(self, row: Model) -> str:
        return f"route {row}"

    def values_of(self, table: dict[str, Any]) -> dict[str, Any]:
        match table.get("search"):
            case str(expression) if expression.strip().lower() not in ("true", "false"):
                return table | {"search": bool(expression), "search_when": expression}
            case None:
                return table
        return {"search_when": ""} | table

    def exported(self, row: Any) -> dict[str, Any]:
        values = super().exported(row)
        values["search"] = values.pop("search_when") or row.search
        return values


class Channels(Section):
    def shown(self, name: str, value: Any) -> str:
        # The rest of a URL may be a credential.
        if name == "target":
            try:
                return urlsplit(str(value)).hostname or str(value).partition("?")[0]
            except ValueError:
                pass
        return super().shown(name, value)

    def exported(self, row: Any) -> dict[str, Any]:
        return super().exported(row) | {"target": row.target if row.kind == "email" else self._pointer(row)}

    def with_stored_secrets(
        self, entries: Iterable[Entry], rows: Iterable[Any], notes: list[str]
    ) -> Iterator[Entry]:
        targets = {(str(row.client or "").lower(), self._pointer(row)): row.target for row in rows}
        for place, values in entries:
            client, target = str(values.get("client", "")).strip().lower(), str(values.get("target"))
            if not target.startswith(STORED):
                yield Entry(place, values)
            elif (client, target) in targets:
                yield Entry(place, values | {"target": targets[client, target]})
            else:
                notes.append(f"Skipped {place}: its URL is not stored here. Write the URL as its target.")

    def _pointer(self, row: Any) -> str:
        return f"{STORED}{row.pk}@{self.shown('target', row.target)}"


def _conflicts(**changed: Any) -> list[str]:
    from l2b.gateway import conflicts  # the gateway is an optional app

    routes = apps.get_model("l2b_gateway", "Route").objects.select_related("upstream")
    return [f"route {route}: {problem}" for route, problem in conflicts.of(routes.filter(**changed), routes)]


def _is_account(name: str, value: Any) -> bool:
    return name in Environment.values and isinstance(value, dict)


# An entry may refer only to the sections before its own.
SECTIONS = [
    Upstreams(
        "upstream",
        "l2b_gateway.Upstream",
        ("name",),
        secrets=("live_headers", "sandbox_headers", "client_certificate"),
    ),
    Section("carrier", "l2b.Carrier", ("code",)),
    Plans("plan", "l2b_ratelimits.Plan", ("name",)),
    Clients("client", "l2b_ratelimits.Client", ("code",), secrets=("upstream_headers",)),
    Accounts("account", "l2b_ratelimits.Account", ("client", "environment"), secrets=("upstream_headers",)),
    Rules("rule", "l2b.Rule", ("environment", "client", "carrier", "action")),
    Routes("route", "l2b_gateway.Route", ("method", "path", "when")),
    Channels(
        "channel", "l2b_webhooks.Channel", ("client", "environment", "kind", "target"), ("target", "secret")
    ),
]


def installed_sections() -> list[Section]:
    return [section for section in SECTIONS if section.is_installed]


def section_of(model: type[Model]) -> Section:
    return next(section for section in SECTIONS if section.model_label == model._meta.label)
