import pytest

from l2b.gateway.models import Route


@pytest.fixture
def api(api):
    """ACME, at a site that has no route yet."""
    Route.objects.all().delete()
    return api
