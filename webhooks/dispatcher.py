"""Sending whatever is due.

One thread in a process claims and records, and a bounded pool sends. None of them is Celery's, so
whatever pool a worker has, a slow receiver never keeps it from an evaluation.
"""

import logging
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from django.db import connections

from ratelimits.core import background
from webhooks import leases, outcomes
from webhooks.conf import conf
from webhooks.models import Channel
from webhooks.signals import channel_disabled

logger = logging.getLogger("l2b.webhooks")

LOOK_AGAIN_SECONDS = 0.25
RENEW_SECONDS = leases.LEASE.total_seconds() / 6


def deliver_due() -> None:
    """Send until nothing is due, and return when every outcome is recorded."""
    under_way: dict[Future[None], leases.Turn] = {}
    renewed = time.monotonic()
    with ThreadPoolExecutor(conf.max_senders, "l2b-sender") as senders:
        while True:
            under_way |= {senders.submit(turn.take): turn for turn in leases.claim(under_way.values())}
            if not under_way:
                return
            if finished := wait(under_way, LOOK_AGAIN_SECONDS, FIRST_COMPLETED).done:
                for channel in outcomes.record([under_way.pop(future) for future in finished]):
                    threading.Thread(target=_announce_disabled, args=[channel]).start()
            if time.monotonic() - renewed > RENEW_SECONDS:
                leases.renew(under_way.values())
                renewed = time.monotonic()


def _announce_disabled(channel: Channel) -> None:
    channel_disabled.send_robust(Channel, channel=channel)
    connections.close_all()


class Dispatcher:
    """Runs `deliver_due` in the background, at most once at a time."""

    def __init__(self) -> None:
        self._reset()
        background.after_fork(self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._is_wanted = self._is_running = False

    def wake(self) -> threading.Thread | None:
        """Returns the thread, if this started one."""
        with self._lock:
            self._is_wanted = True
            if self._is_running:
                return None
            thread = threading.Thread(target=self._run, name="l2b-dispatcher", daemon=True)
            thread.start()
            self._is_running = True
            return thread

    def _run(self) -> None:
        while self._carries_on():
            try:
                deliver_due()
            except Exception:
                # At exit, Python lets the senders finish and refuses new ones, which is no fault.
                if threading.main_thread().is_alive():
                    logger.exception("Sending notices failed. The next sweep tries again.")
            finally:
                connections.close_all()

    def _carries_on(self) -> bool:
        with self._lock:
            self._is_running, self._is_wanted = self._is_wanted, False
            return self._is_running


dispatcher = Dispatcher()
