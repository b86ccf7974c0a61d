from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from portal import team
from portal.models import Invitation, Membership


@admin.register(Membership)
class MembershipAdmin(admin.ModelAdmin[Membership]):
    list_display = ["user", "client", "role"]
    list_filter = ["role"]
    search_fields = ["client__code", "client__name"]
    readonly_fields = ["user", "client"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        """People join by invitation."""
        return False


@admin.register(Invitation)
class InvitationAdmin(admin.ModelAdmin[Invitation]):
    list_display = ["email", "client", "role", "expires_at"]
    search_fields = ["email", "client__code"]
    autocomplete_fields = ["client"]

    def has_change_permission(self, request: HttpRequest, obj: Invitation | None = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        obj.link = team.invite(request, obj)

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        context = self.admin_site.each_context(request) | {
            "title": f"{obj.email} is invited to {obj.client}",
            "invitation": obj,
            "was_mailed": team.mail_invitation(obj, obj.link),
        }
        return TemplateResponse(request, "portal/admin/invited.html", context)
