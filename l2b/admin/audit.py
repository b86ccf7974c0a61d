import json
from typing import Any

from django.apps import apps
from django.contrib import admin
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator

from l2b.admin.read_only import ReadOnly
from l2b.audit import staff, tracked
from l2b.models import Booking
from l2b.models.audit import AuditEntry
from l2b.models.reuse import ReusedRoute

EMPTY: tuple[Any, ...] = (None, "", [], {})


class ModelFilter(admin.SimpleListFilter):
    title = "kind"
    parameter_name = "model"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        logged: list[type[Model]] = [*tracked.installed(), *staff.models(), Booking, ReusedRoute]
        labels = [model._meta.label_lower for model in logged]
        return sorted(((label, _kind(label)) for label in labels), key=lambda choice: choice[1])

    def queryset(self, request: HttpRequest, queryset: QuerySet[AuditEntry]) -> QuerySet[AuditEntry]:
        return queryset.filter(model=self.value()) if self.value() else queryset


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnly, admin.ModelAdmin[AuditEntry]):
    list_display = ["at", "who", "through", "action", "what", "summary"]
    list_filter = [ModelFilter, "at"]
    search_fields = ["subject", "who", "through"]
    search_help_text = "By subject, person or command."
    fields = ["at", "who", "through", "action", "what", "row_id", "changes"]
    show_full_result_count = False

    def what(self, entry: AuditEntry) -> str:
        return f"{_kind(entry.model)} {entry.subject}"

    @admin.display(description="changes")
    def summary(self, entry: AuditEntry) -> str:
        parts = (
            f"{name}: {old} → {new}" if entry.action == "changed" else f"{name}: {new if entry.new else old}"
            for name, old, new in _changes(entry)
        )
        return Truncator("; ".join(parts)).chars(140)

    def changes(self, entry: AuditEntry) -> str:
        rows = format_html_join("", "<tr><th>{}</th><td>{}</td><td>{}</td></tr>", _changes(entry))
        return format_html("<table><thead><tr><th>Field<th>Before<th>After</thead>{}</table>", rows)


def _changes(entry: AuditEntry) -> list[tuple[str, str, str]]:
    values = ((name, entry.old.get(name), entry.new.get(name)) for name in sorted(entry.old | entry.new))
    return [
        (name, _shown(old), _shown(new)) for name, old, new in values if old not in EMPTY or new not in EMPTY
    ]


def _shown(value: Any) -> str:
    if value in EMPTY:
        return "(none)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _kind(label: str) -> str:
    try:
        return str(apps.get_model(label)._meta.verbose_name)
    except LookupError:
        return label
