"""System checks that name a wrong set-up. docs/embedding.md lists their ids, which never change."""

from collections.abc import Iterable, Iterator
from typing import Any

from celery import current_app
from django.apps import apps
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connection, router
from django.urls import URLResolver, get_resolver
from django.utils.module_loading import import_string
from django_redis.cache import RedisCache
from rest_framework.permissions import IsAuthenticated

from l2b.embedding.authentication import CallerAuthentication
from l2b.embedding.decorators import endpoint_of
from l2b.gate.middleware import GateMiddleware
from l2b.package_clash import hiding
from l2b.schedule import BEAT_SCHEDULE
from ratelimits.conf import Setting, Settings, conf

GATE = "l2b.gate.middleware.GateMiddleware"
NEEDED_APPS = ("ratelimits", "webhooks", "rest_framework")
Messages = Iterator[checks.CheckMessage]


def _check(find: Any) -> Any:
    return checks.register(lambda **options: list(find()), "l2b")


@_check
def packages() -> Messages:
    if problem := hiding("portal"):
        hint = "Rename it to use L2B's partner portal. Otherwise add l2b.W001 to SILENCED_SYSTEM_CHECKS."
        yield checks.Warning(problem, hint, id="l2b.W001")
    for name in NEEDED_APPS:
        if not apps.is_installed(name):
            yield checks.Error(f"L2B needs the app '{name}'.", "Add it to INSTALLED_APPS.", id="l2b.E002")


@_check
def database() -> Messages:
    if connection.vendor != "postgresql":
        yield checks.Error(
            f"L2B needs PostgreSQL as the default database, not {connection.display_name}.",
            "Set DATABASES['default']['ENGINE'] to 'django.db.backends.postgresql'.",
            id="l2b.E003",
        )
    for model in apps.get_models():
        is_ours = model._meta.app_label.partition("_")[0] == "l2b"
        if is_ours and {router.db_for_read(model), router.db_for_write(model)} != {DEFAULT_DB_ALIAS}:
            yield checks.Error(
                f"A database router sends {model._meta.label} away from the default database.",
                "Route every app whose label starts with 'l2b' to 'default', for reads too: a replica "
                "that lags would let a revoked key in.",
                id="l2b.E004",
            )
            return


@_check
def cache() -> Messages:
    backend = settings.CACHES.get(conf.cache, {}).get("BACKEND")
    if not _is_subclass(str(backend), RedisCache):
        yield checks.Error(
            f"L2B needs the cache '{conf.cache}' to use django-redis, but it is {backend or 'not defined'}.",
            "Give it the backend 'django_redis.cache.RedisCache', or name such a cache in L2B_CACHE.",
            id="l2b.E005",
        )


@_check
def values() -> Messages:
    for group in Settings.__subclasses__():
        for name, setting in vars(group).items():
            if isinstance(setting, Setting):
                try:
                    getattr(group(), name)
                except (ImproperlyConfigured, TypeError) as error:
                    yield checks.Error(f"{setting.name} is wrong: {error}", id="l2b.E006")
    try:
        import_string(conf.error_renderer)
    except ImportError as error:
        yield checks.Error(f"L2B_ERROR_RENDERER cannot be imported: {error}", id="l2b.E006")


@_check
def middleware() -> Messages:

    paths = list(settings.MIDDLEWARE or ())
    gates = [place for place, path in enumerate(paths) if _is_subclass(path, GateMiddleware)]
    if not gates:
        if marked := next(_marked_views(), None):
            yield checks.Error(
                f"The view at '{marked[0]}' is marked, but the gate is not installed.",
                f"Add '{GATE}' at the end of MIDDLEWARE.",
                id="l2b.E007",
            )
    elif len(gates) > 1:
        yield checks.Error("The gate is in MIDDLEWARE twice.", "Keep only the last.", id="l2b.E008")
    elif not _is_standalone():
        for path in paths[gates[0] + 1 :]:
            if not getattr(_imported(path), "async_capable", False):
                yield checks.Warning(
                    f"'{path}' is synchronous and comes after the gate. Under ASGI, an order whose client "
                    "hangs up would then have an unknown outcome.",
                    f"Move '{GATE}' to the end of MIDDLEWARE.",
                    id="l2b.W002",
                )


@_check
def views() -> Messages:

    for route, view, endpoint in _marked_views():
        is_drf = hasattr(view, "cls")
        if endpoint.client and not is_drf:
            yield checks.Error(f"The view at '{route}' has `client`, but is no DRF view.", id="l2b.E009")
        elif is_drf and not endpoint.client:
            policy = view.cls(**view.initkwargs)
            accepts_keys = any(
                issubclass(kind, CallerAuthentication) for kind in policy.authentication_classes
            )
            if IsAuthenticated in policy.permission_classes and not accepts_keys:
                yield checks.Warning(
                    f"The view at '{route}' needs a user, and an L2B key alone will not give it one.",
                    "Put 'l2b.CallerAuthentication' first among its authentication classes, or keep your "
                    "own authentication with `protect(client=...)`.",
                    id="l2b.W003",
                )


@_check
def schedule() -> Messages:
    scheduled = getattr(settings, "CELERY_BEAT_SCHEDULE", None) or current_app.conf.beat_schedule or {}
    tasks = {entry.get("task") for entry in scheduled.values()}
    if missing := sorted({str(entry["task"]) for entry in BEAT_SCHEDULE.values()} - tasks):
        yield checks.Warning(
            f"Celery beat does not run {', '.join(missing)}. Without l2b.evaluate no ratio is ever judged.",
            "Add `l2b.BEAT_SCHEDULE` to your beat schedule.",
            id="l2b.W004",
        )


def _marked_views() -> Iterator[tuple[str, Any, Any]]:
    """Each marked view, with its route and its first endpoint."""

    if getattr(settings, "ROOT_URLCONF", None):
        for route, view in _views(get_resolver().url_patterns):
            endpoints = (endpoint_of(view, method) for method in ("POST", "GET", "PUT", "PATCH", "DELETE"))
            if endpoint := next(filter(None, endpoints), None):
                yield route, view, endpoint


def _views(patterns: Iterable[Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from _views(pattern.url_patterns, f"{prefix}{pattern.pattern}")
        else:
            yield f"{prefix}{pattern.pattern}", pattern.callback


def _is_standalone() -> bool:
    """Its handler runs all middleware in one thread, and cancels nothing."""
    return hasattr(settings, "L2B_DATA")


def _imported(path: str) -> Any:
    try:
        return import_string(path)
    except ImportError:
        return None


def _is_subclass(path: str, base: type) -> bool:
    found = _imported(path)
    return isinstance(found, type) and issubclass(found, base)
