from typing import Any

from django.http import HttpRequest


class ReadOnly:
    """For a ModelAdmin whose rows only L2B writes."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False
