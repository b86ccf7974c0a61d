"""Private PostgreSQL and Redis servers, which listen only on sockets that other users cannot open."""

import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
import redis
from django.core.management.base import CommandError

from l2b.site import programs
from l2b.site.data import DataFolder
from l2b.site.processes import Process, Supervisor


@contextmanager
def socket_folder(data: DataFolder) -> Iterator[None]:
    """Stop the servers before leaving this."""
    with suppress(FileExistsError):
        data.sockets.mkdir(mode=0o700)
    if data.sockets.lstat().st_uid != os.geteuid():
        raise CommandError(f"{data.sockets} belongs to another user. Remove it.")
    data.logs.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        shutil.rmtree(data.sockets)


def start_postgres(supervisor: Supervisor, data: DataFolder, *options: str) -> Process:
    version_file = data.postgres / "PG_VERSION"
    folder = programs.postgres_folder(int(version_file.read_text()) if version_file.exists() else None)
    if not version_file.exists():
        _initialise(folder, data)
    path, popen = _as_its_own_user(data.postgres)
    sockets, _ = _as_its_own_user(data.postgres_sockets, reachable=True)
    command = [
        str(folder / "postgres"),
        "-D",
        path,
        "-k",
        sockets,
        "-h",
        "",
        "-p",
        "5432",
        "-N",
        "300",
        *options,
    ]
    # SIGINT is its fast shutdown, which does not wait for clients.
    process = Process(
        "PostgreSQL", command, log=data.logs / "postgres.log", stop_signal=signal.SIGINT, **popen
    )
    supervisor.start(process).wait_until(lambda: postgres_answers(data))
    return process


def start_redis(supervisor: Supervisor, data: DataFolder, *options: str) -> Process:
    data.redis.mkdir(mode=0o700, exist_ok=True)
    command = [str(programs.redis_server()), "--dir", str(data.redis), "--port", "0"]
    command += ["--unixsocket", str(data.redis_socket), "--unixsocketperm", "700"]
    command += ["--appendonly", "yes", "--save", "", "--maxmemory-policy", "noeviction", *options]
    process = Process("Redis", command, log=data.logs / "redis.log")
    supervisor.start(process).wait_until(lambda: redis_answers(data))
    return process


def postgres_answers(data: DataFolder) -> bool:
    with suppress(psycopg.OperationalError), psycopg.connect(data.database_url, connect_timeout=2):
        return True
    return False


def redis_answers(data: DataFolder) -> bool:
    with suppress(redis.RedisError), redis.Redis.from_url(data.redis_url) as client:
        return bool(client.ping())
    return False


def _initialise(programs_folder: Path, data: DataFolder) -> None:
    # Made aside and moved into place, so that an interrupted first start leaves nothing half made.
    unfinished = data.path / "postgres.new"
    shutil.rmtree(unfinished, ignore_errors=True)
    path, popen = _as_its_own_user(unfinished)
    command = [
        str(programs_folder / "initdb"),
        "-D",
        path,
        "-U",
        "l2b",
        "-A",
        "trust",
        "-E",
        "UTF8",
        "--no-locale",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False, **popen)
    if result.returncode:
        raise CommandError(f"initdb failed.\n{result.stderr}")
    unfinished.rename(data.postgres)


def _as_its_own_user(folder: Path, *, reachable: bool = False) -> tuple[str, dict[str, Any]]:
    """Make a private folder for PostgreSQL. Returns its path for PostgreSQL, and how to start that.

    PostgreSQL refuses to run as root, so root runs it as `nobody`. That user may not get through the
    folders above, such as root's home, so it is handed the folder already open.
    """
    folder.mkdir(mode=0o700, exist_ok=True)
    if os.geteuid() != 0:
        return str(folder), {}
    nobody = pwd.getpwnam("nobody")
    if folder.stat().st_uid != nobody.pw_uid:
        for path in (folder, *folder.rglob("*")):
            os.chown(path, nobody.pw_uid, nobody.pw_gid, follow_symlinks=False)
    if reachable:
        folder.parent.chmod(0o711)
        return str(folder), {}
    opened = os.open(folder, os.O_RDONLY)
    user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "cwd": "/"}
    return f"/proc/self/fd/{opened}", user | {"pass_fds": [opened]}
