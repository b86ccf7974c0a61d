import threading
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from ratelimits.core import background

T = TypeVar("T")


class Buffer(Generic[T]):
    """What requests leave for a background job to write. Past `most` items, the oldest are dropped."""

    def __init__(self, write: Callable[[list[T]], None], *, most: int | None = None) -> None:
        self._write = write
        self._items: deque[T] = deque(maxlen=most)
        self.add = self._items.append
        self.clear()
        background.after_fork(self.clear)

    def clear(self) -> None:
        self._items.clear()
        self._flushing = threading.Lock()

    def flush(self) -> None:
        with self._flushing:
            self._write([self._items.popleft() for _ in range(len(self._items))])
