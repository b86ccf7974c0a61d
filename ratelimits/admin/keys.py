from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from ratelimits.issuing import check_may_issue, issue_key
from ratelimits.models import Account, ApiKey


class ApiKeyForm(forms.ModelForm[ApiKey]):
    def clean_account(self) -> Account:
        account: Account = self.cleaned_data["account"]
        check_may_issue(account)
        return account


@admin.register(ApiKey)
class ApiKeyAdmin(admin.ModelAdmin[ApiKey]):
    form = ApiKeyForm
    list_display = ["public_id", "account", "name", "created_at", "expires_at", "revoked_at"]
    list_filter = ["account__environment", ("revoked_at", admin.EmptyFieldListFilter)]
    list_select_related = ["account__client"]
    search_fields = ["public_id", "name", "account__client__code"]
    autocomplete_fields = ["account"]
    actions = ["revoke"]

    def get_readonly_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> list[str]:
        return ["account", "public_id", "created_at", "revoked_at"] if obj else []

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            obj.save(update_fields=form.changed_data)
        else:
            key, obj.secret = issue_key(obj.account, name=obj.name, expires_at=obj.expires_at)
            obj.pk = key.pk
            obj.refresh_from_db()

    def response_add(self, request: HttpRequest, obj: ApiKey, post_url_continue: Any = None) -> HttpResponse:
        # A page of its own: a message would put the key in a cookie.
        context = self.admin_site.each_context(request) | {"title": "Key issued", "key": obj}
        return TemplateResponse(request, "ratelimits/admin/key_issued.html", context)

    @admin.action(description="Revoke selected keys", permissions=["change"])
    def revoke(self, request: HttpRequest, keys: QuerySet[ApiKey]) -> None:
        revoked = ApiKey.objects.filter(pk__in=keys.values("pk")).revoke()
        self.message_user(request, f"Revoked {revoked}. Every worker refuses them within 2 seconds.")
