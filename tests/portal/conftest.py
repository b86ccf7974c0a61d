import pytest

from tests.portal.people import Person
from tests.support.browser import browser, live_url, page  # noqa: F401


@pytest.fixture
def owner(api):
    """An owner of ACME, logged in."""
    return Person("owner@acme.example")


@pytest.fixture
def viewer(api):
    return Person("viewer@acme.example", role="viewer")
