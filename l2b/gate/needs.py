"""What the gate asks of its driver. It does no I/O itself: it yields one of these, and is sent the result."""

from collections.abc import Callable, Collection, Generator, Hashable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from l2b.gate.endpoints import Endpoint
from ratelimits.auth.callers import Caller
from ratelimits.core.redis import Command

T = TypeVar("T")


@dataclass(slots=True)
class Enter:
    """A place among the calls in flight, now that the caller is known. It may raise a `Refusal`."""

    caller: Caller
    endpoint: Endpoint


@dataclass(slots=True)
class ReadBody:
    """The request's bytes, as often as asked. It may raise a `Refusal`."""


@dataclass(slots=True)
class Redis:
    """One round trip. The replies come under the commands' names, or none at all if Redis is down."""

    commands: dict[Hashable, Command]


@dataclass(slots=True)
class Database:
    """What the step returns. It may wait for PostgreSQL."""

    step: Callable[[], Any]


@dataclass(slots=True)
class Heavy:
    """What the step returns. It reads a large body."""

    step: Callable[[], Any]


@dataclass(slots=True)
class Wait:
    """What another call finds out, or None if that takes longer."""

    future: Future[Any]
    seconds: float


@dataclass(slots=True)
class Handler:
    """The upstream's or the view's `Reply`. One whose body is neither read nor kept may be streamed."""

    is_read: bool
    is_kept: bool
    skipped: Collection[str] = ()  # the carriers that a search must leave out
    is_awaited: bool = False  # by other calls, so it must go on if its own caller hangs up


@dataclass(slots=True)
class Fallback:
    """A project's own degraded `Reply`, or None."""


Need = Enter | ReadBody | Redis | Database | Heavy | Wait | Handler | Fallback
Steps = Generator[Need, Any, T]


def computed(is_heavy: bool, step: Callable[..., T], *arguments: Any) -> Steps[T]:
    result: T = (yield Heavy(lambda: step(*arguments))) if is_heavy else step(*arguments)
    return result
