"""Two web nodes, two workers, two beats and their stores, and the faults that can befall them."""

import os
import signal
import time
from contextlib import contextmanager, suppress
from functools import partial

import redis
from django.conf import settings
from django.db import connection

from l2b.models import Booking, BookingAttempt
from l2b.site import launch, servers
from l2b.site.data import DataFolder
from ratelimits.core import redis_keys
from ratelimits.models.idempotency import IdempotencyRecord
from tests.support.faults import postgres_paused, postgres_read_only, tables_locked
from tests.support.site import Partner, eventually, free_port

SEEDS = os.environ.get("CHAOS_SEEDS", "").split()
EVALUATION_SECONDS = 1
FAULTS = (
    "kill_redis",
    "pause_redis",
    "restart_redis",
    "empty_redis",
    "restart_postgres",
    "pause_postgres",
    "make_postgres_read_only",
    "lock_a_table",
    "fill_redis",
    "empty_redis_without_postgres",
    "kill_web",
    "kill_workers",
    "kill_beats",
)


class Deployment:
    """Each fault is a method that lasts for `seconds` and then mends what it broke."""

    def __init__(self, supervisor, data: DataFolder, postgres, chance):
        self.data, self.postgres, self.chance = data, postgres, chance
        self.redis = servers.start_redis(supervisor, data)
        self.client = redis.Redis.from_url(data.redis_url)
        self.ports = [free_port(), free_port()]
        self.webs = [launch.web_server("127.0.0.1", port, workers=1) for port in self.ports]
        self.workers, self.beats = [launch.worker(), launch.worker()], [launch.beat(), launch.beat()]
        environment = {
            "DJANGO_SETTINGS_MODULE": "l2b.site.settings",
            "DATABASE_URL": settings.L2B_DATA.database_url,
            "REDIS_URL": data.redis_url,
            "L2B_EVALUATION_SECONDS": str(EVALUATION_SECONDS),
            "L2B_OUTBOUND_ALLOW": "127.0.0.0/8",
        }
        for process in (*self.webs, *self.workers, *self.beats):
            process.popen["env"] = process.popen.get("env", os.environ) | environment
            process.log, process.grace_seconds = data.logs / "l2b.log", 0
            supervisor.start(process)

    def wait_until_healthy(self, secret):
        """Every node has both stores again, and no booking is waiting in Redis."""

        def is_healthy(port):
            with suppress(OSError):
                response = Partner(port, secret).request("GET", "/v1/usage")
                return response.status_code == 200 and "daily" in response.headers["RateLimit"]

        eventually(lambda: all(map(is_healthy, self.ports)), seconds=90)
        eventually(lambda: not self.client.exists(redis_keys.LEDGER_BACKLOG), seconds=90)

    @contextmanager
    def redis_limited_to(self, size):
        self.client.config_set("maxmemory", size)
        yield
        self.client.config_set("maxmemory", 0)

    def kill_redis(self, seconds):
        self.redis.kill()
        self._start_redis_after(seconds)

    def restart_redis(self, seconds):
        self.redis.stop()
        self._start_redis_after(seconds)

    def pause_redis(self, seconds):
        self.redis.child.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self.redis.child.send_signal(signal.SIGCONT)

    def empty_redis(self, seconds):
        self.client.flushall()
        self.client.script_flush()

    def restart_postgres(self, seconds):
        self.postgres.child.send_signal(self.chance.choice([signal.SIGINT, signal.SIGQUIT]))
        self.postgres.child.wait()
        time.sleep(seconds)
        self.postgres.start()
        self.postgres.wait_until(lambda: servers.postgres_answers(settings.L2B_DATA))
        connection.close()
        connection.close_pool()

    def pause_postgres(self, seconds):
        with postgres_paused((self.postgres, self.redis)):
            time.sleep(seconds + 2)

    def make_postgres_read_only(self, seconds):
        with postgres_read_only():
            time.sleep(seconds + 1)

    def lock_a_table(self, seconds):
        with tables_locked(self.chance.choice([Booking, BookingAttempt, IdempotencyRecord])):
            time.sleep(seconds + 3)

    def fill_redis(self, seconds):
        with self.redis_limited_to(self.client.info("memory")["used_memory"] // 2):
            time.sleep(seconds + 1)

    def empty_redis_without_postgres(self, seconds):
        """Once there are bookings in it to lose."""
        frozen = partial(postgres_paused, (self.postgres, self.redis))
        with self.chance.choice([frozen, postgres_read_only])():
            eventually(lambda: b'"booked"' in b"".join(self.client.lrange(redis_keys.LEDGER_BACKLOG, 0, -1)))
            time.sleep(seconds)
            self.empty_redis(seconds)

    def kill_web(self, seconds):
        self._kill([self.chance.choice(self.webs)], seconds)

    def kill_workers(self, seconds):
        self._kill(self.chance.sample(self.workers, self.chance.randint(1, 2)), seconds)

    def kill_beats(self, seconds):
        self._kill(self.beats, seconds)

    def _kill(self, processes, seconds):
        for process in processes:
            process.kill()
        time.sleep(seconds)
        for process in processes:
            process.start()

    def _start_redis_after(self, seconds):
        time.sleep(seconds)
        self.redis.start()
        self.redis.wait_until(lambda: servers.redis_answers(self.data))
