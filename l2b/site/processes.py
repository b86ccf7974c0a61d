"""Child processes that start in order, come back if they die, and never outlive their parent."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NoReturn, Self

from django.core.management.base import CommandError

logger = logging.getLogger("l2b.up")

PR_SET_PDEATHSIG = 1
STARTUP_SECONDS = 90


class Process:
    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        log: Path | None = None,
        stop_signal: int = signal.SIGTERM,
        grace_seconds: float = 20,
        **popen: Any,
    ) -> None:
        self.name = name
        self.command = command
        self.log = log
        self.stop_signal = stop_signal
        self.grace_seconds = grace_seconds
        self.popen = popen

    def start(self) -> None:
        with self.log.open("a") if self.log else nullcontext() as output:
            # In a session of its own, so that Ctrl-C reaches only the parent, which stops things in order.
            self.child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=on_parents_death(self.stop_signal),
                **self.popen,
            )

    def replace_this_one(self) -> NoReturn:
        """Become the process, so that a service manager's signals go straight to it."""
        os.execve(self.command[0], tuple(self.command), self.popen.get("env", os.environ))

    @property
    def has_exited(self) -> bool:
        return self.child.poll() is not None

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + STARTUP_SECONDS
        while not is_ready():
            if self.has_exited or time.monotonic() > deadline:
                tail = self.log.read_text(errors="replace")[-2000:] if self.log else "Its output is above."
                raise CommandError(f"{self.name} did not start.\n{tail}")
            time.sleep(0.05)

    def stop(self) -> None:
        self.child.send_signal(self.stop_signal)
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(self.grace_seconds)
        self.kill()

    def kill(self) -> None:
        """End it and whatever it started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()


class Supervisor:
    def __init__(self) -> None:
        self.processes: list[Process] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        while self.processes:
            self.processes.pop().stop()

    def start(self, process: Process) -> Process:
        process.start()
        self.processes.append(process)
        return process

    def restart_the_dead(self) -> None:
        for process in self.processes:
            if process.has_exited:
                logger.error(
                    "%s exited with status %s. Starting it again.", process.name, process.child.returncode
                )
                process.kill()
                process.start()


def on_parents_death(signal_number: int) -> Callable[[], Any] | None:
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(PR_SET_PDEATHSIG, int(signal_number))
