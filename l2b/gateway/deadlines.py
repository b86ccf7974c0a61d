"""How long a partner may take over its side of a call."""

import asyncio
import socket
import sys
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any

from l2b.conf import conf

CHECK_SECONDS = 0.5


class Deadlines:
    """As a context manager, it is `asyncio.timeout` for a partner, with one coarse timer for all calls.

    A timer for each upload would be a twentieth of a call's cost.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._began: dict[asyncio.Task[Any] | None, float] = {}
        self._cancel_the_late()

    def __enter__(self) -> None:
        self._began[asyncio.current_task(self._loop)] = self._loop.time()

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        task = asyncio.current_task(self._loop)
        if self._began.pop(task, None) is None and task and kind is asyncio.CancelledError:
            task.uncancel()
            raise TimeoutError from error

    def _cancel_the_late(self) -> None:
        cutoff = self._loop.time() - conf.partner_timeout_seconds
        for task in [task for task, began in self._began.items() if began < cutoff]:
            del self._began[task]
            if task:
                task.cancel()
        self._loop.call_later(CHECK_SECONDS, self._cancel_the_late)


def drop_peers_that_stop_reading() -> None:
    """ASGI cannot close a connection, and a server keeps one open, with its buffers, until they are read.

    So the kernel is asked to, on the sockets that this process listens on. Connections inherit that.
    """
    if sys.platform != "linux":
        return
    # `fromfd` would leave its copy of any other file open.
    for file in filter(Path.is_socket, Path("/proc/self/fd").iterdir()):
        with suppress(OSError), socket.fromfd(int(file.name), socket.AF_INET, socket.SOCK_STREAM) as copy:
            if copy.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                copy.setsockopt(
                    socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, conf.partner_timeout_seconds * 1000
                )
