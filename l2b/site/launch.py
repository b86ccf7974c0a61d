"""Starting the site's processes: together for `l2b up`, or one at a time for `l2b run`."""

import fcntl
import os
import shutil
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from typing import Any, NoReturn

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import CommandError, OutputWrapper
from django.db import connection

from l2b.conf import conf
from l2b.monitoring.conf import conf as monitoring
from l2b.site import servers
from l2b.site.data import DataFolder
from l2b.site.demo import Demo
from l2b.site.environment import as_in_url
from l2b.site.processes import Process, Supervisor
from ratelimits.core.redis import background_redis

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Longer than the slowest order, so that stopping cuts no call short.
WEB_GRACE_SECONDS = 140
DEMO_EVALUATION_SECONDS = "3"
CELERY = (sys.executable, "-m", "celery", "--quiet", "--app", "l2b.site")
LOOPBACK_OF_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def up(host: str, port: int, workers: int, with_demo: bool, out: OutputWrapper) -> None:
    data: DataFolder = settings.L2B_DATA
    check_port(host, port)
    if with_demo:
        os.environ.setdefault("L2B_EVALUATION_SECONDS", DEMO_EVALUATION_SECONDS)
    interval = conf.evaluation_seconds
    address = LOOPBACK_OF_ANY_ADDRESS.get(host, host)
    url = f"http://{as_in_url(address)}:{port}"

    public_url = os.environ["L2B_PUBLIC_URL"] = os.environ.get("L2B_PUBLIC_URL", "").rstrip("/") or url
    if with_demo:
        os.environ.setdefault("EMAIL_URL", f"filemail:///{data.path / 'mail'}")

    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        stack.enter_context(_sole_use_of(data))
        stack.enter_context(servers.socket_folder(data))
        supervisor = stack.enter_context(Supervisor())
        _start_stores(supervisor, data)
        demo = stack.enter_context(Demo(url)) if with_demo else None
        connection.close()

        supervisor.start(worker())
        supervisor.start(beat())
        supervisor.start(web_server(host, port, workers)).wait_until(lambda: _serves(address, port))
        out.write(f"L2B is up at {url}, evaluating every {interval} s. Ctrl-C stops it.")
        out.write(f"  Admin   {public_url}/admin/\n  Portal  {public_url}/portal/")
        if demo:
            demo.start_traffic()
            out.write(demo.instructions())
        else:
            out.write(
                "In another terminal, `l2b admin NAME` makes a login and `l2b apply FILE` configures it."
            )
        out.flush()
        while True:
            time.sleep(1)
            supervisor.restart_the_dead()
    out.write("Stopped.")


def _interrupt(*signal_and_frame: Any) -> NoReturn:
    # A second signal must not cut the orderly stop short.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def check_port(host: str, port: int) -> None:
    # The web server shares ports, so it would start beside another without a word.
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise CommandError(
            f"Cannot listen on {host}:{port}: {reason}. Choose another --port or --host."
        ) from None


@contextmanager
def _sole_use_of(data: DataFolder) -> Iterator[None]:
    data.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (data.path / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CommandError(f"Another `l2b up` is using {data.path}. Stop it, or set L2B_DATA.") from None
        yield


def _start_stores(supervisor: Supervisor, data: DataFolder) -> None:
    if not os.environ.get("SECRET_KEY"):
        settings.SECRET_KEY = data.make_secret_key()
    if not os.environ.get("DATABASE_URL"):
        servers.start_postgres(supervisor, data)
    if not os.environ.get("REDIS_URL"):
        servers.start_redis(supervisor, data)
    background_redis.ping()
    call_command("migrate", verbosity=0, skip_checks=False)


def worker() -> Process:
    command = [*CELERY, "worker", "--pool", "threads", "--concurrency", "8", "--without-heartbeat"]
    # Tasks take JSON only, so Celery's warning about root does not apply.
    quiet = os.environ | {"PYTHONWARNINGS": "ignore:You're running the worker with superuser"}
    return Process("The worker", command, env=quiet)


def beat() -> Process:
    return Process("Beat", [*CELERY, "beat", "--scheduler", "celery.beat:Scheduler"])


def web_server(host: str, port: int, workers: int) -> Process:
    command = [sys.executable, "-m", "granian", "l2b.site.asgi:application", "--interface", "asgi", "--no-ws"]
    command += ["--host", host, "--port", str(port), "--workers", str(workers), "--respawn-failed-workers"]
    # The gateway's own budgets must come first: the server's would refuse every partner alike.
    command += ["--backpressure", str(4 * conf.max_calls_in_flight), "--backlog", "4096"]
    command += ["--http1-buffer-size", str(max(128 * 1024, 2 * conf.max_header_bytes))]  # held outside them
    command += ["--loop", "uvloop", "--http", "1", "--log-level", "error"]
    name = socket.gethostname() if host in LOOPBACK_OF_ANY_ADDRESS else as_in_url(host)
    environment = os.environ | {"L2B_ALLOWED_HOSTS": ",".join([*settings.ALLOWED_HOSTS, name])}
    if monitoring.metrics_token:
        environment["PROMETHEUS_MULTIPROC_DIR"] = _empty_metrics_folder(f"{name}-{port}")
    return Process("The web server", command, grace_seconds=WEB_GRACE_SECONDS, env=environment)


def _empty_metrics_folder(name: str) -> str:
    folder = settings.L2B_DATA.path / "metrics" / name
    shutil.rmtree(folder, ignore_errors=True)
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise CommandError(f"Metrics need a folder: {error}. Set L2B_DATA to a writable one.") from None
    return str(folder)


def _serves(address: str, port: int) -> bool:
    client = HTTPConnection(address, port, timeout=5)
    try:
        client.request("GET", "/readyz")
        return client.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        client.close()
