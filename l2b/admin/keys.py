from django.contrib import admin
from django.http import HttpRequest

from l2b.admin.transfer import Importable
from l2b.audit.tracked import SECRET_NAME
from l2b.transfer.keys import Keys
from ratelimits.admin.keys import ApiKeyAdmin
from ratelimits.models import ApiKey

admin.site.unregister(ApiKey)


@admin.register(ApiKey)
class ImportableKeyAdmin(Importable, ApiKeyAdmin):
    table = Keys()

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest) -> bool:
        # Filters would spell out a hash, and an imported secret may be short enough to guess from one.
        return not SECRET_NAME.search(lookup) and super().lookup_allowed(lookup, value, request)
