import pytest
from django.urls import reverse

from l2b.models.audit import AuditEntry


@pytest.fixture
def logged(configured):
    """Returns the entries made since it was last called."""
    reverse("admin:index")  # loading the URLs starts the logging of staff

    def logged(*fields):
        entries = list(
            AuditEntry.objects.order_by("pk").values_list(*fields or ("action", "subject", "old", "new"))
        )
        AuditEntry.objects.all().delete()
        return entries

    logged()
    return logged
