"""What a piece of work costs each of the three programs, which holds on a busy machine too."""

import os
import re
import resource
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    """In seconds: the time that passed, then each program's CPU."""

    elapsed: float
    python: float
    postgres: float
    redis: float

    @property
    def cpu(self):
        return self.python + self.postgres + self.redis

    def cells(self):
        return [f"{seconds:.2f} s" for seconds in self]


COLUMNS = ["Time", "Python CPU", "PostgreSQL CPU", "Redis CPU"]


def cost_of(work):
    before = _clocks()
    work()
    return Cost(*(end - start for start, end in zip(before, _clocks(), strict=True)))


def peak_megabytes():
    """This process's own. `getrusage` would include that of the one which started it."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024


def redis_info(section):
    from django_redis import get_redis_connection

    return get_redis_connection().info(section)


def redis_cpu():
    info = redis_info("cpu")
    return info["used_cpu_user"] + info["used_cpu_sys"]


def _clocks():
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    python = time.process_time() + commands.ru_utime + commands.ru_stime
    return time.perf_counter(), python, _postgres_cpu(), redis_cpu()


def _postgres_cpu():
    """The private server's, with that of its children, whether running or ended."""
    from django.conf import settings

    server = (settings.L2B_DATA.postgres / "postmaster.pid").read_text().split()[0]
    ticks = 0
    for pid in (server, *Path(f"/proc/{server}/task/{server}/children").read_text().split()):
        try:
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            continue
        ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")
