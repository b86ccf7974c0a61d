"""Making the tests' own servers fail."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.db import connection

from l2b.site import servers
from ratelimits.mirrors import watcher
from ratelimits.store import urgent


@contextmanager
def postgres_stopped(private_servers):
    postgres, _ = private_servers
    pool = connection.pool
    usual_timeout, pool.timeout = pool.timeout, 0.2
    postgres.stop()
    try:
        watcher.poll()
        yield
    finally:
        postgres.start()
        postgres.wait_until(lambda: servers.postgres_answers(settings.L2B_DATA))
        pool.timeout = usual_timeout
        connection.close()
        connection.close_pool()
        watcher.poll()


@contextmanager
def postgres_paused(private_servers):
    postgres, _ = private_servers
    pid = postgres.child.pid
    # Each of its processes leads a group of its own.
    postgres.child.send_signal(signal.SIGSTOP)
    backends = [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    try:
        for backend in backends:
            os.kill(backend, signal.SIGSTOP)
        yield
    finally:
        for process in (*backends, pid):
            os.kill(process, signal.SIGCONT)


@contextmanager
def redis_paused(private_servers):
    _, redis = private_servers
    usual_timeout, urgent.timeout = urgent.timeout, 0.2
    urgent.disconnect()
    urgent.ping()
    redis.child.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        redis.child.send_signal(signal.SIGCONT)
        urgent.timeout = usual_timeout
        urgent.disconnect()
        urgent.probe()
