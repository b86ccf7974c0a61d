"""Chores that each web worker does in the background, so that no request waits for them."""

import logging
import os
import threading
import time
from collections.abc import Callable

logger = logging.getLogger("l2b.housekeeping")

Chore = Callable[[], None]

_chores: dict[Chore, float] = {}
_running: set[Chore] = set()


def every(seconds: float, chore: Chore) -> None:
    _chores[chore] = seconds
    if _running:
        start()


def start() -> None:
    """Give each chore its own thread: one that hangs on PostgreSQL must not hold up one for Redis."""
    for chore in _chores.keys() - _running:
        _running.add(chore)
        threading.Thread(target=_repeat, args=[chore], name=f"l2b-{chore.__name__}", daemon=True).start()


def _repeat(chore: Chore) -> None:
    while True:
        time.sleep(_chores[chore])
        try:
            chore()
        except Exception:
            logger.exception("The chore %s failed, and will run again.", chore.__name__)


def _restart_in_child() -> None:
    # Servers that load the application before forking leave its threads behind.
    if _running:
        _running.clear()
        start()


os.register_at_fork(after_in_child=_restart_in_child)
