from typing import Any, NoReturn

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest

from ratelimits.admin.secrets import HidesSecrets
from ratelimits.models import Account, Client, Limits


class AccountInline(HidesSecrets, admin.StackedInline[Account, Client]):
    model = Account
    extra = 0
    max_num = 2
    can_delete = False
    fieldsets = [
        (
            None,
            {"fields": ["environment", "plan", "scopes", "allowed_ips", "upstream_headers", "reuse_pool"]},
        ),
        ("Overrides of the plan", {"fields": Limits._fields, "classes": ["collapse"]}),
    ]

    def get_formset(self, request: HttpRequest, obj: Client | None = None, **kwargs: Any) -> Any:
        class Formset(super().get_formset(request, obj, **kwargs)):  # type: ignore[misc]
            def add_fields(self, form: Any, index: int | None) -> None:
                super().add_fields(form, index)
                # Changing it would turn sandbox keys into live ones.
                if form.instance.pk and "environment" in form.fields:
                    form.fields["environment"].disabled = True

        return Formset


@admin.register(Client)
class ClientAdmin(HidesSecrets, admin.ModelAdmin[Client]):
    list_display = ["code", "name", "live_approved", "suspended"]
    list_filter = ["live_approved", "suspended"]
    search_fields = ["code", "name"]

    def get_inlines(self, request: HttpRequest, obj: Client | None = None) -> list[Any]:
        # A new client gets its sandbox account on being saved.
        return [AccountInline] if obj else []


@admin.register(Account)
class AccountAdmin(admin.ModelAdmin[Account]):
    """Only feeds other pages' account pickers. Accounts are edited on their client's page."""

    search_fields = ["client__code", "client__name"]
    ordering = ["client__code", "environment"]
    fields = ["client", "environment", "plan"]
    actions = None

    def get_queryset(self, request: HttpRequest) -> QuerySet[Account]:
        return super().get_queryset(request).select_related("client")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> NoReturn:
        # Its keys and statements would go with it. The permission itself stays, for deleting a client.
        raise PermissionDenied

    def get_model_perms(self, request: HttpRequest) -> dict[str, bool]:
        return {}

    def get_readonly_fields(self, request: HttpRequest, obj: Account | None = None) -> list[str]:
        return ["client", "environment"] if obj else []
