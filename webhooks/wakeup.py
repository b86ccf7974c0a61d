"""Asking Celery to send at once, without ever waiting for its broker. Beat's sweep makes up for a miss."""

import logging
import threading

from celery import current_app
from kombu.exceptions import KombuError

logger = logging.getLogger("l2b.webhooks")

TASK = "l2b.deliver_due"
# Celery's current app belongs to the thread that made it, which is the one that loads Django's apps.
_send_task = current_app.send_task
_ringing = threading.Lock()


def ring() -> None:
    if not _ringing.locked():
        threading.Thread(target=_publish, name="l2b-wakeup", daemon=True).start()


def _publish() -> None:
    with _ringing:
        try:
            _send_task(TASK, retry=False, expires=60, ignore_result=True)
        except KombuError as error:
            logger.warning("The broker did not answer, so notices wait for the next sweep: %s", error)
