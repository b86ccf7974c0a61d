import pytest

from l2b.site.processes import Supervisor


@pytest.fixture
def supervisor():
    with Supervisor() as supervisor:
        yield supervisor
