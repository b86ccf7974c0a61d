"""Using PostgreSQL while a partner waits.

A lock, a frozen server or a commit that waits for a replica can each last for ever, and no timeout of
PostgreSQL's covers them all. So the step runs on another thread, and the call stops waiting for it.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from django.db import OperationalError, close_old_connections, connection, transaction

from ratelimits.core import background, database_health

T = TypeVar("T")

PATIENCE_SECONDS = 2
# With this many steps still running after their callers have left, another would only wait too.
MOST_OVERDUE = 16
IDLE_SECONDS = 10

LIMIT_STATEMENTS = "SELECT current_setting('statement_timeout'), set_config('statement_timeout', %s, true)"

_idle: list["Runner"] = []
_overdue: set[Future[Any]] = set()


@contextmanager
def short_transaction(seconds: float = PATIENCE_SECONDS) -> Iterator[None]:
    """A transaction, or a savepoint, in which a statement fails rather than wait for longer."""
    is_nested = connection.in_atomic_block
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(LIMIT_STATEMENTS, [f"{seconds}s"])
        usual, _ = cursor.fetchone()
        yield
        if is_nested:
            cursor.execute(LIMIT_STATEMENTS, [usual])


def return_to_pool() -> None:
    """Call it before `promptly`, or requests that each hold a connection may all be waiting for one more."""
    if connection.settings_dict["OPTIONS"].get("pool") and not connection.in_atomic_block:
        connection.close()


def take_turn(name: str) -> None:
    """Transactions that take a turn by one name run one after another."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])


def promptly(step: Callable[[], T]) -> T:
    """Run the step in a transaction, or raise one of Django's database errors within `PATIENCE_SECONDS`.

    After an error the step may still have been committed, so it must be safe to repeat or to undo.
    """
    if database_health.is_down() or len(_overdue) >= MOST_OVERDUE:
        raise OperationalError("PostgreSQL is not answering.")
    if connection.in_atomic_block:
        # No other connection could see this transaction's rows. A project's tests run like this.
        with short_transaction():
            return step()
    outcome: Future[T] = Future()
    Runner.idle_or_new().inbox.put((step, outcome))
    try:
        return outcome.result(PATIENCE_SECONDS)
    except TimeoutError:
        _overdue.add(outcome)
        outcome.add_done_callback(_overdue.discard)
        raise OperationalError(f"PostgreSQL gave no answer within {PATIENCE_SECONDS} s.") from None


class Runner(threading.Thread):
    """Unlike an executor's threads, these serve a process that is draining, and do not delay its exit.

    The latest to finish is used first, so a process keeps only as many connections as it needs at once.
    """

    def __init__(self) -> None:
        super().__init__(name="l2b-database", daemon=True)
        self.inbox: SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = SimpleQueue()

    @classmethod
    def idle_or_new(cls) -> "Runner":
        with suppress(IndexError):
            return _idle.pop()
        runner = cls()
        try:
            runner.start()
        except RuntimeError as error:
            raise OperationalError(f"There is no thread to wait for PostgreSQL on: {error}") from error
        return runner

    def run(self) -> None:
        while True:
            try:
                self._perform(*self.inbox.get(timeout=IDLE_SECONDS))
            except Empty:
                connection.close()

    def _perform(self, step: Callable[[], T], outcome: Future[T]) -> None:
        try:
            with self._as_a_request(), short_transaction():
                result = step()
                transaction.set_rollback(outcome in _overdue)
        except Exception as error:  # noqa: BLE001
            outcome.set_exception(error)
        else:
            outcome.set_result(result)

    @contextmanager
    def _as_a_request(self) -> Iterator[None]:
        """The connection is kept, checked or given back as the project's settings say."""
        try:
            close_old_connections()
            yield
        finally:
            close_old_connections()
            _idle.append(self)


background.after_fork(_idle.clear)
background.after_fork(_overdue.clear)
