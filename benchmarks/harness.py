"""What every benchmark needs: private servers, one core, and interleaved timing."""

import io
import logging
import os
import secrets
import shutil
import socket
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import django

HERE = Path(__file__).parent
CORES = sorted(os.sched_getaffinity(0))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def on_core(core):
    """Pin this thread, and whatever it starts meanwhile."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def private_site(settings_module="l2b.site.settings", *, redis_core=CORES[0]):
    """Set Django up on fresh servers. Redis listens on loopback TCP, as it would across a network."""
    for name in [name for name in os.environ if name.startswith(("L2B_", "DATABASE_", "EMAIL_"))]:
        del os.environ[name]
    port, password = free_port(), secrets.token_hex()
    os.environ |= {
        "L2B_DATA": tempfile.mkdtemp(prefix="l2b-bench-"),
        "SECRET_KEY": secrets.token_urlsafe(50),
        "REDIS_URL": f"redis://:{password}@127.0.0.1:{port}/0",
        "DJANGO_SETTINGS_MODULE": settings_module,
        "PYTHONPATH": str(HERE),
    }
    django.setup()
    from django.conf import settings
    from django.core.management import call_command
    from django.db import connection

    from l2b.counting import buffer
    from l2b.site import programs, servers
    from l2b.site.processes import Process, Supervisor

    data = settings.L2B_DATA
    try:
        with servers.socket_folder(data), Supervisor() as supervisor:
            servers.start_postgres(supervisor, data)
            command = [programs.redis_server(), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
            with on_core(redis_core):
                redis = Process("Redis", [*command, "--requirepass", password], log=data.logs / "redis.log")
                supervisor.start(redis).wait_until(lambda: is_listening(port))
            call_command("migrate", verbosity=0)
            yield supervisor
            buffer.calls.flush()
            connection.close()
            logging.disable()  # background jobs are about to lose their servers
    finally:
        shutil.rmtree(data.path)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wsgi_caller(application, method, path, body=b"", *, expect=200, **meta):
    """A function that makes this call as a server would, with no socket in the way."""
    environ = {
        "REQUEST_METHOD": method,
        "PATH_INFO": path,
        "QUERY_STRING": "",
        "SERVER_NAME": "127.0.0.1",
        "SERVER_PORT": "80",
        "REMOTE_ADDR": "127.0.0.1",
        "CONTENT_TYPE": "application/json",
        "CONTENT_LENGTH": str(len(body)),
        "wsgi.url_scheme": "http",
    } | meta
    wanted = str(expect)

    def start_response(status, headers):
        assert status.startswith(wanted), (path, status)
        call.headers = headers

    def call(**more):
        application(environ | more | {"wsgi.input": io.BytesIO(body)}, start_response).close()

    return call


def interleaved(candidates, *, rounds, calls):
    """Each candidate's median microseconds a call, taking turns so that noise falls on all alike."""
    samples = {name: [] for name in candidates}
    for _ in range(rounds + 1):
        for name, call in candidates.items():
            started = time.perf_counter()
            for _ in range(calls):
                call()
            samples[name].append((time.perf_counter() - started) / calls * 1e6)
    return {name: statistics.median(times[1:]) for name, times in samples.items()}


def seconds_for(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def table(title, header, rows):
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
