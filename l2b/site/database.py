"""Connections that stop waiting for a PostgreSQL that hangs. Settings import this."""

import time
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

T = TypeVar("T")

PATIENCE_SECONDS = 2


class Connection(psycopg.Connection[Any]):
    """A frozen server enforces no statement timeout, and would hold a payment for as long as it is frozen.

    A slow query is left alone for as long as the worker's own polls are being answered.
    """

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._unless_hanging(gen), *args, **kwargs)

    def _unless_hanging(self, steps: PQGen[T]) -> PQGen[T]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                if not ready and time.monotonic() > deadline and _database_is_down():
                    self.pgconn.finish()
                    raise psycopg.OperationalError("PostgreSQL is not answering.")
                wanted = steps.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result


def _database_is_down() -> bool:
    from ratelimits.core import database_health  # it reads the settings

    return database_health.is_down()
