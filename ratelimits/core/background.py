"""Jobs that each web worker does in the background, so that no request waits for them.

They start with a process's first request. A server may load the application and then fork: its workers
would get none of the threads, and would share whatever connections those had opened.
"""

import atexit
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from django.core.exceptions import ImproperlyConfigured

logger = logging.getLogger("l2b.background")


class Job(NamedTuple):
    run: Callable[[], object]
    seconds: float
    at_exit: bool = False  # it holds something that would be lost


JOBS: list[Job] = []  # `l2b.jobs` has the list

_resets: list[Callable[[], None]] = []
_starting = threading.Lock()
# The ids of the process whose state this is, and of the one in which the jobs run.
_owner, _worker = os.getpid(), 0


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
            # Each has its own thread: one that hangs on PostgreSQL must not hold up one for Redis.
            for job in JOBS:
                threading.Thread(
                    target=_repeat, args=[job], name=f"l2b-{job.run.__name__}", daemon=True
                ).start()
            atexit.register(finish)
            _worker = os.getpid()


def finish() -> None:
    atexit.unregister(finish)
    for job in JOBS:
        if job.at_exit:
            _attempt(job)


def _repeat(job: Job) -> None:
    while True:
        time.sleep(job.seconds)
        _attempt(job)


def _attempt(job: Job) -> None:
    try:
        job.run()
    except Exception:
        logger.exception("The background job %s failed.", job.run.__qualname__)


def _leave_the_parent() -> None:
    global _owner
    _owner = os.getpid()
    for reset in _resets:
        reset()


os.register_at_fork(after_in_child=_leave_the_parent)
