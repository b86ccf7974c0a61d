"""Typed `L2B_*` settings, read on first use from Django's settings or else the environment."""

from typing import Any, Generic, TypeVar, cast

import environ
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed

T = TypeVar("T")


class Setting(Generic[T]):
    def __init__(self, default: T, *, minimum: int | None = None) -> None:
        self.default = default
        self.minimum = minimum

    def __set_name__(self, owner: type, name: str) -> None:
        self.attribute = name
        self.name = f"L2B_{name.upper()}"

    def __get__(self, conf: "Settings", owner: type) -> T:
        value = getattr(settings, self.name) if hasattr(settings, self.name) else self._from_environment()
        if self.minimum is not None and value < self.minimum:
            raise ImproperlyConfigured(f"{self.name} must be at least {self.minimum}, not {value}.")
        if isinstance(self.default, list) and isinstance(value, str):
            raise ImproperlyConfigured(f"{self.name} must be a list, not a string.")
        # The instance's own attribute now hides this descriptor, so later reads cost nothing.
        conf.__dict__[self.attribute] = value
        return cast(T, value)

    def _from_environment(self) -> Any:
        kind = [str.strip] if isinstance(self.default, list) else type(self.default)
        try:
            return environ.Env().get_value(self.name, cast=kind, default=self.default)
        except ValueError as error:
            raise ImproperlyConfigured(f"{self.name} is not valid: {error}.") from error


class Settings:
    def __init__(self) -> None:
        setting_changed.connect(self._forget)

    def _forget(self, **kwargs: Any) -> None:
        self.__dict__.clear()


class RateLimitSettings(Settings):
    cache = Setting("default")
    key_prefix = Setting("dt")
    key_headers = Setting(["x-atlas-client-secret"])
    trusted_proxies = Setting[list[str]]([])
    encryption_keys = Setting[list[str]]([])
    ops_tokens = Setting[list[str]]([])
    error_renderer = Setting("ratelimits.errors.render_json")


conf = RateLimitSettings()
