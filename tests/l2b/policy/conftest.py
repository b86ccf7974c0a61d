import pytest


@pytest.fixture(autouse=True)
def db():
    """The policy is pure, so its tests start no server."""
