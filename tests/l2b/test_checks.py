import os
import subprocess
import sys

import pytest
from django.core.checks import run_checks
from django.db import connection
from django.urls import path
from rest_framework.decorators import api_view, permission_classes
from rest_framework.permissions import IsAuthenticated

from l2b import protect
from tests.support.host import HOST

GATE = "l2b.gate.middleware.GateMiddleware"


class ToAReplica:
    def db_for_read(self, model, **hints):
        return "replica"


def ids():
    return [message.id for message in run_checks(tags=["l2b"])]


def test_the_standalone_site_passes():
    assert ids() == []


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("DATABASE_ROUTERS", [ToAReplica()], "E004"),
        ("CACHES", {"default": {"BACKEND": "django.core.cache.backends.redis.RedisCache"}}, "E005"),
        ("L2B_CACHE", "missing", "E005"),
        ("L2B_MAX_HEADER_BYTES", 1, "E006"),
        ("L2B_EVALUATION_SECONDS", "five", "E006"),
        ("L2B_ERROR_RENDERER", "nowhere.render", "E006"),
        ("MIDDLEWARE", [], "E007"),
        ("MIDDLEWARE", [GATE, GATE], "E008"),
        ("CELERY_BEAT_SCHEDULE", {"own": {"task": "own"}}, "W004"),
    ],
)
def test_a_wrong_setting_is_named(settings, name, value, expected):
    setattr(settings, name, value)
    assert ids() == [f"l2b.{expected}"]


def test_a_missing_app_and_another_database_are_named(monkeypatch):
    monkeypatch.setattr("l2b.checks.apps.is_installed", lambda name: name != "rest_framework")
    with monkeypatch.context() as patch:
        patch.setattr(connection, "vendor", "sqlite")
        assert sorted(ids()) == ["l2b.E002", "l2b.E003"]


def test_synchronous_middleware_after_the_gate_is_named_in_a_host(settings):
    del settings.L2B_DATA
    settings.MIDDLEWARE = [GATE, "whitenoise.middleware.WhiteNoiseMiddleware"]
    assert ids() == ["l2b.W002"]
    settings.MIDDLEWARE = settings.MIDDLEWARE[::-1]
    assert ids() == []


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (protect(client=str)(lambda request: None), "l2b.E009"),
        (protect()(api_view()(permission_classes([IsAuthenticated])(lambda request: None))), "l2b.W003"),
    ],
)
def test_a_view_that_no_key_could_use_is_named(settings, view, expected):
    settings.ROOT_URLCONF = type("URLs", (), {"urlpatterns": [path("a", view)]})
    assert ids() == [expected]


@pytest.mark.parametrize(("package", "expected"), [("webhooks", "l2b.E001"), ("portal", "l2b.W001")])
def test_a_package_that_hides_ours_is_named(tmp_path, package, expected):
    (tmp_path / package).mkdir()
    (tmp_path / package / "__init__.py").touch()
    environment = os.environ | {
        "PYTHONPATH": str(HOST),
        "SECRET_KEY": "x",
        "DATABASE_URL": "postgres:///unused",
        "REDIS_URL": "unix:///unused",
    }
    command = [sys.executable, "-m", "django", "check", "--settings", "agency.settings"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert f"({expected}) The name '{package}' leads to {tmp_path}" in result.stderr
