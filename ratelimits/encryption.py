"""Secrets at rest. The first key encrypts, and any of them decrypts."""

import base64
from functools import cache
from typing import Any

import orjson
from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings
from django.db import models
from django.utils.crypto import salted_hmac

from ratelimits.conf import conf


def encrypt(plain: bytes) -> bytes:
    return _cipher(_secrets()).encrypt(plain)


def decrypt(token: bytes | str) -> bytes:
    return _cipher(_secrets()).decrypt(token)


def _secrets() -> tuple[str, ...]:
    return (*conf.encryption_keys, settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)


@cache
def _cipher(secrets: tuple[str, ...]) -> MultiFernet:
    keys = (salted_hmac("l2b.encryption", "", secret, algorithm="sha256").digest() for secret in secrets)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])


class EncryptedTextField(models.TextField):
    """Text that the database sees only encrypted, so it cannot be filtered on, except for being empty."""

    def get_prep_value(self, value: Any) -> Any:
        return encrypt(value.encode()).decode() if value else value

    def from_db_value(self, value: str | None, *context: Any) -> str | None:
        return decrypt(value).decode() if value else value


class EncryptedJSONField(models.JSONField):
    """JSON that the database sees only as one encrypted string."""

    def get_prep_value(self, value: Any) -> Any:
        return encrypt(orjson.dumps(value)).decode() if value else value

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        stored = super().from_db_value(value, expression, connection)
        return orjson.loads(decrypt(stored)) if stored else stored
