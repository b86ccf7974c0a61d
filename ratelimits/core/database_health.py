"""Whether PostgreSQL is answering, as this worker's background poll last found."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import InterfaceError, InternalError, OperationalError

from ratelimits.errors import Error, Refusal

logger = logging.getLogger("l2b.database")

DATABASE_OUTAGE = (OperationalError, InterfaceError, InternalError)  # the last is for a read-only server
HANGING_AFTER_SECONDS = 2

_is_failing = False
_asked_at: float | None = None


def is_down() -> bool:
    """So that a request need not wait to learn it again."""
    asked_at = _asked_at
    return _is_failing or (asked_at is not None and time.monotonic() - asked_at > HANGING_AFTER_SECONDS)


@contextmanager
def probing() -> Iterator[None]:
    """Take how a quick query fares as the database's health."""
    global _asked_at, _is_failing
    _asked_at = time.monotonic()
    try:
        yield
    except DATABASE_OUTAGE as error:
        if not _is_failing:
            logger.error("PostgreSQL failed, so this worker keeps the configuration it has: %s", error)
        _is_failing = True
        raise
    else:
        _is_failing = False
    finally:
        _asked_at = None


def database_unavailable() -> Refusal:
    return Refusal(
        Error.SERVICE_UNAVAILABLE,
        "This call needs a database that is briefly unavailable. Nothing was done; retry shortly.",
        retry_after=5,
    )
