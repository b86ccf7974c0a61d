from django.contrib import admin

from portal.models import Membership


@admin.register(Membership)
class MembershipAdmin(admin.ModelAdmin[Membership]):
    list_display = ["user", "client", "role"]
    search_fields = ["client__code"]
    autocomplete_fields = ["user", "client"]
