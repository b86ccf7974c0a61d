from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.formats import localize

from ratelimits.issuing import MAX_OVERLAP, IssuedKey, check_expiry, check_may_issue, issue_key, rotate_key
from ratelimits.models import Account, ApiKey, Revision


class NewKeyForm(forms.ModelForm[ApiKey]):
    def clean_account(self) -> Account:
        account: Account = self.cleaned_data["account"]
        # Held until the key is saved, so that the answer is still true then.
        Revision.objects.wait_for_other_writers()
        check_may_issue(account)
        return account

    def clean_expires_at(self) -> datetime | None:
        expires_at: datetime | None = self.cleaned_data["expires_at"]
        check_expiry(expires_at)
        return expires_at


class RotationForm(forms.Form):
    overlap_hours = forms.IntegerField(
        label="Overlap in hours",
        initial=24,
        min_value=0,
        max_value=MAX_OVERLAP // timedelta(hours=1),
        help_text="How long the present secret goes on working. Give 0 if it has leaked.",
    )


@admin.register(ApiKey)
class ApiKeyAdmin(admin.ModelAdmin[ApiKey]):
    list_display = ["public_id", "account", "name", "kind", "status", "last_used", "created_at", "expires_at"]
    list_filter = ["account__environment", "signing", ("revoked_at", admin.EmptyFieldListFilter)]
    list_select_related = ["account__client"]
    search_fields = ["public_id", "name", "account__client__code"]
    autocomplete_fields = ["account"]
    actions = ["revoke"]
    change_form_template = "ratelimits/admin/key.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiKey]:
        return ApiKey.objects.with_last_use().defer("signing_secret", "previous_signing_secret")

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        return super().get_form(request, obj, change, **kwargs if obj else kwargs | {"form": NewKeyForm})

    def get_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> Any:
        if obj is None:
            return ["account", "signing", "name", "expires_at"]
        return ["name", "expires_at", *self.get_readonly_fields(request, obj)]

    def get_readonly_fields(self, request: HttpRequest, obj: ApiKey | None = None) -> list[str]:
        if obj is None:
            return []
        times = ["created_at", "rotated_at", "overlap_ends_at", "revoked_at"]
        return ["account", "public_id", "kind", "status", "last_used", *times]

    def get_urls(self) -> list[URLPattern]:
        rotate = self.admin_site.admin_view(self.rotate_view)
        return [path("<object_id>/rotate/", rotate, name="l2b_ratelimits_apikey_rotate"), *super().get_urls()]

    @admin.display(ordering="signing")
    def kind(self, key: ApiKey) -> str:
        return "Signing" if key.signing else "Bearer"

    @admin.display
    def status(self, key: ApiKey) -> str:
        if not key.is_usable:
            return "Revoked" if key.revoked_at else "Expired"
        return "Rotating" if key.overlap_ends_at and key.overlap_ends_at > timezone.now() else "Active"

    @admin.display(ordering="last_used_at")
    def last_used(self, key: Any) -> str:
        return localize(timezone.localtime(key.last_used_at)) if key.last_used_at else "-"

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if change:
            obj.save(update_fields=form.changed_data)
        else:
            obj.issued = issue_key(obj.account, name=obj.name, expires_at=obj.expires_at, signing=obj.signing)
            obj.pk = obj.issued.key.pk
            obj.refresh_from_db()

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        return self._show_once(request, "Key issued", obj.issued)

    def rotate_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        if (key := self.get_object(request, unquote(object_id))) is None:
            raise Http404
        form = RotationForm(request.POST if request.method == "POST" else None)
        if form.is_valid():
            try:
                issued = rotate_key(key, timedelta(hours=form.cleaned_data["overlap_hours"]))
            except ValidationError as error:
                form.add_error(None, error)
            else:
                self.log_change(request, key, "Rotated.")
                return self._show_once(request, "Key rotated", issued)
        context = {"title": f"Rotate the key {key}", "key": key, "form": form}
        return self._page(request, "ratelimits/admin/key_rotation.html", context)

    @admin.action(description="Revoke selected keys", permissions=["change"])
    def revoke(self, request: HttpRequest, keys: QuerySet[ApiKey]) -> None:
        revoked = ApiKey.objects.filter(pk__in=keys.values("pk")).revoke()
        self.message_user(request, f"Revoked {revoked}. Every worker refuses them within 2 seconds.")

    def _show_once(self, request: HttpRequest, title: str, issued: IssuedKey) -> HttpResponse:
        # A page of its own: a message would put the key in a cookie.
        return self._page(request, "ratelimits/admin/key_issued.html", {"title": title} | issued._asdict())

    def _page(self, request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
        return TemplateResponse(request, template, self.admin_site.each_context(request) | context)
