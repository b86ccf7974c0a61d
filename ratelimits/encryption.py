"""Secrets at rest. The first key encrypts, and any of them decrypts."""

import base64
from functools import cache
from typing import Any

import orjson
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models
from django.utils.crypto import salted_hmac

from ratelimits.conf import conf


class WrongEncryptionKey(ImproperlyConfigured):
    def __init__(self, subject: str = "A stored secret") -> None:
        super().__init__(
            f"{subject} was encrypted under a key that is no longer configured. If SECRET_KEY or "
            "L2B_ENCRYPTION_KEYS changed, add the old value to SECRET_KEY_FALLBACKS or to the end of "
            "L2B_ENCRYPTION_KEYS, then run `l2b reencrypt`."
        )


def encrypt(plain: bytes) -> bytes:
    return _cipher(secrets()).encrypt(plain)


def decrypt(token: bytes | str) -> bytes:
    try:
        return _cipher(secrets()).decrypt(token)
    except InvalidToken:
        raise WrongEncryptionKey from None


def is_under_first_key(token: bytes | str) -> bool:
    try:
        _cipher(secrets()[:1]).decrypt(token)
    except InvalidToken:
        return False
    return True


def secrets() -> tuple[str, ...]:
    """Every configured key, the one in use first."""
    return (*filter(None, conf.encryption_keys), settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)


@cache
def _cipher(secrets: tuple[str, ...]) -> MultiFernet:
    keys = (salted_hmac("l2b.encryption", "", secret, algorithm="sha256").digest() for secret in secrets)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])


class Encrypted:
    """A field that the database sees only encrypted, so it cannot be filtered on, except for being empty."""

    # SQL that reads a column's token as text, and SQL that turns that text back into the column's type.
    token_sql = "{}"
    column_sql = "{}"


class EncryptedTextField(Encrypted, models.TextField):
    def get_prep_value(self, value: Any) -> Any:
        return encrypt(value.encode()).decode() if value else value

    def from_db_value(self, value: str | None, *context: Any) -> str | None:
        return decrypt(value).decode() if value else value


class EncryptedBinaryField(Encrypted, models.BinaryField):
    token_sql = "convert_from({}, 'UTF8')"
    column_sql = "convert_to({}, 'UTF8')"

    def get_prep_value(self, value: Any) -> Any:
        return encrypt(bytes(value)) if value else value

    def from_db_value(self, value: bytes | None, *context: Any) -> bytes | None:
        return decrypt(bytes(value)) if value else value


class EncryptedJSONField(Encrypted, models.JSONField):
    """Stored as one JSON string."""

    token_sql = "CASE jsonb_typeof({0}) WHEN 'string' THEN {0} #>> '{{}}' END"
    column_sql = "to_jsonb({})"

    def get_prep_value(self, value: Any) -> Any:
        return encrypt(orjson.dumps(value)).decode() if value else value

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        stored = super().from_db_value(value, expression, connection)
        return orjson.loads(decrypt(stored)) if stored else stored
