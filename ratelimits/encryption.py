"""Secrets at rest. The first key encrypts, and any of them decrypts."""

import base64
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import orjson
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.apps import apps
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import ProgrammingError, models, transaction
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import salted_hmac

from ratelimits.conf import conf
from ratelimits.errors import Error, Refusal

logger = logging.getLogger("l2b.encryption")

UNREADABLE = "The server cannot decrypt a secret that this call needs. Tell the operator."


class WrongEncryptionKey(Refusal, ImproperlyConfigured):
    """Ops get the cause and the cure. A partner whose call meets it gets a 503."""

    def __init__(self, subject: str = "A stored secret") -> None:
        super().__init__(Error.SERVICE_UNAVAILABLE, UNREADABLE)
        self.subject = subject

    def __str__(self) -> str:
        return (
            f"{self.subject} was encrypted under a key that is no longer configured. If SECRET_KEY or "
            "L2B_ENCRYPTION_KEYS changed, add the old value to SECRET_KEY_FALLBACKS or to the end of "
            "L2B_ENCRYPTION_KEYS, then run `l2b reencrypt`."
        )

    def response(self, request: HttpRequest) -> HttpResponse:
        logger.error("%s", self)
        return super().response(request)


def encrypt(plain: bytes) -> bytes:
    return _cipher(secrets()).encrypt(plain)


def decrypt(token: bytes | str) -> bytes:
    try:
        return _cipher(secrets()).decrypt(token)
    except InvalidToken:
        raise WrongEncryptionKey from None


def is_readable(token: str) -> bool:
    return _opens(secrets(), token)


def is_under_first_key(token: str) -> bool:
    return _opens(secrets()[:1], token)


def _opens(secrets: tuple[str, ...], token: str) -> bool:
    try:
        _cipher(secrets).decrypt(token)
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

    # SQL that reads a column's token as text.
    token_sql = "{}"


class EncryptedTextField(Encrypted, models.TextField):
    def get_prep_value(self, value: Any) -> Any:
        return encrypt(value.encode()).decode() if value else value

    def from_db_value(self, value: str | None, *context: Any) -> str | None:
        return decrypt(value).decode() if value else value


class EncryptedBinaryField(Encrypted, models.BinaryField):
    token_sql = "convert_from({}, 'UTF8')"

    def get_prep_value(self, value: Any) -> Any:
        return encrypt(bytes(value)) if value else value

    def from_db_value(self, value: bytes | None, *context: Any) -> bytes | None:
        return decrypt(bytes(value)) if value else value


class EncryptedJSONField(Encrypted, models.JSONField):
    """Stored as one JSON string."""

    token_sql = "CASE jsonb_typeof({0}) WHEN 'string' THEN {0} #>> '{{}}' END"

    def get_prep_value(self, value: Any) -> Any:
        return encrypt(orjson.dumps(value)).decode() if value else value

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        stored = super().from_db_value(value, expression, connection)
        return orjson.loads(decrypt(stored)) if stored else stored


class Token(models.Func):
    """An encrypted field as it is stored, as text. It is empty or null where the field is empty."""

    output_field = models.TextField()

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **context: Any) -> Any:
        column: Any = self.get_source_expressions()[0]
        sql, parameters = compiler.compile(column)
        return column.output_field.token_sql.format(sql), parameters


def encrypted_fields() -> list["models.Field[Any, Any]"]:
    """Those of every installed model, a host project's included."""
    fields = (field for model in apps.get_models() for field in model._meta.local_concrete_fields)
    return [field for field in fields if isinstance(field, Encrypted)]


def tokens_of(field: "models.Field[Any, Any]") -> "models.QuerySet[Any, tuple[Any, str]]":
    """The primary key and the token of each row that has one, in order."""
    rows = field.model._base_manager.annotate(l2b_token=Token(field.name)).filter(l2b_token__gt="")
    return rows.order_by("pk").values_list("pk", "l2b_token")


@checks.register(checks.Tags.database)
def check_keys(databases: Sequence[str] | None = None, **kwargs: Any) -> list[checks.Error]:
    """Stops `migrate`, and so a deployment, that has dropped a key. It tries each column's ends."""
    errors = []
    for field in encrypted_fields() if databases and "default" in databases else ():
        # The column may be waiting for the very migration that this check comes before.
        with suppress(ProgrammingError), transaction.atomic():
            tokens = tokens_of(field)
            if not all(is_readable(token) for _, token in (*tokens[:1], *tokens.reverse()[:1])):
                errors.append(checks.Error(str(WrongEncryptionKey("A value")), obj=field, id="l2b.E100"))
    return errors
