"""Chores that each web worker does in the background, so that no request waits for them.

They start with a process's first request. A server may load the application and then fork: its workers
would get none of the threads, and would share whatever connections those had opened.
"""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable

from django.core.exceptions import ImproperlyConfigured

logger = logging.getLogger("l2b.housekeeping")

Chore = Callable[[], None]

_chores: dict[Chore, float] = {}
_resets: list[Callable[[], None]] = []
_starting = threading.Lock()
# The ids of the process whose state this is, and of the one in which the chores run.
_owner, _worker = os.getpid(), 0


def every(seconds: float, chore: Chore) -> None:
    with _starting:
        _chores[chore] = seconds
        if _worker == os.getpid():
            _run(chore)


def after_fork(reset: Callable[[], None]) -> None:
    """Have a new process forget what it must not share with its parent, before it serves a request."""
    _resets.append(reset)


def require_threads() -> None:
    """Before 2.0.27, uWSGI by default lets a thread start, and then runs it only during requests."""
    if not getattr(sys.modules.get("uwsgi"), "has_threads", True):
        raise ImproperlyConfigured(
            "L2B needs threads, to count calls and to hear of revoked keys. Give uWSGI --enable-threads."
        )


def start() -> None:
    """Every request calls this."""
    global _worker
    if _worker == os.getpid():
        return
    with _starting:
        if _owner != os.getpid():
            _leave_the_parent()  # uWSGI forks without running Python's hooks
        if _worker != os.getpid():
            for chore in _chores:
                _run(chore)
            _worker = os.getpid()


def _run(chore: Chore) -> None:
    """Give each chore its own thread: one that hangs on PostgreSQL must not hold up one for Redis."""
    threading.Thread(target=_repeat, args=[chore], name=f"l2b-{chore.__name__}", daemon=True).start()


def _repeat(chore: Chore) -> None:
    while True:
        time.sleep(_chores[chore])
        try:
            chore()
        except Exception:
            logger.exception("The chore %s failed, and will run again.", chore.__name__)


def _leave_the_parent() -> None:
    global _owner
    _owner = os.getpid()
    for reset in _resets:
        reset()


os.register_at_fork(after_in_child=_leave_the_parent)
