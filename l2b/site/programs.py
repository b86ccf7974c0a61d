"""Finding the PostgreSQL and Redis programs, or fetching conda-forge's builds where there are none."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from django.core.management.base import CommandError

OLDEST_POSTGRES, FETCHED_POSTGRES = 15, 17
OLDEST_REDIS = 7


def postgres_folder(major: int | None) -> Path:
    """The folder of PostgreSQL's programs. Existing data opens only with the major version that made it."""
    for postgres in _installed("postgres", "usr/lib/postgresql/*/bin"):
        # A link leads to PostgreSQL's own folder, or to a wrapper that tells programs apart by name.
        for folder in (postgres.resolve().parent, postgres.parent):
            programs = (folder / "postgres", folder / "initdb")
            found, of_initdb = map(_major_version, programs)
            is_wanted = found == major if major else found >= OLDEST_POSTGRES
            if is_wanted and found == of_initdb and all(map(_anyone_may_run, programs)):
                return folder
    return fetch("postgresql", major or FETCHED_POSTGRES)


def redis_server() -> Path:
    for server in _installed("redis-server"):
        if _major_version(server) >= OLDEST_REDIS:
            return server
    return fetch("redis-server", 8) / "redis-server"


def _installed(name: str, *folders: str) -> Iterator[Path]:
    """Links are not followed: Debian's `redis-server` is `redis-check-rdb`, which acts on its name."""
    if on_path := shutil.which(name):
        yield Path(on_path).absolute()
    for folder in folders:
        yield from sorted(Path("/").glob(f"{folder}/{name}"), reverse=True)


def _major_version(program: Path) -> int:
    """0 if it does not run."""
    try:
        printed = subprocess.check_output([program, "--version"], stderr=subprocess.DEVNULL, text=True)
    except (OSError, subprocess.CalledProcessError):
        return 0
    return int(match[1]) if (match := re.search(r"(\d+)\.\d", printed)) else 0


def _anyone_may_run(program: Path) -> bool:
    """Root runs PostgreSQL as another user."""
    way = (program, *program.parents, *program.resolve().parents)
    return os.geteuid() != 0 or all(path.stat().st_mode & 0o001 for path in way)


def fetch(package: str, version: int | str) -> Path:
    """The folder of the package's programs."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    cache = Path("/var/cache" if os.geteuid() == 0 else user_cache) / "l2b"
    prefix = cache / f"{package}-{version}"
    usual_mask = os.umask(0o022)
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with (cache / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (prefix / "complete").exists():
                print(f"Fetching {package} {version} from conda-forge into {prefix}", file=sys.stderr)
                asyncio.run(_install(f"{package} {version}.*", prefix))
                (prefix / "complete").touch()
    except Exception as error:  # the installer's errors share no narrower base
        raise CommandError(
            f"{package} {version} is not installed, and fetching it failed: {error}\n"
            "Install it, or set DATABASE_URL and REDIS_URL."
        ) from error
    finally:
        os.umask(usual_mask)
    return prefix / "bin"


async def _install(specification: str, prefix: Path) -> None:
    import rattler  # large, and needed once

    records = await rattler.solve(
        ["conda-forge"], [specification], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)
