"""A real `l2b up`, and partners who call it over sockets."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from l2b.site.processes import on_parents_death
from tests.support.api import AtlasCalls

L2B = Path(sys.executable).with_name("l2b")


# Below the ports that the kernel hands out, and apart from other test processes', so that none is taken
# between choosing it and listening on it.
_ports = count(10_000 + os.getpid() % 100 * 200)


def free_port():
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_ports))):
            return port


def eventually(condition, seconds=30):
    """Wait for another process to make the condition true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.05)
    return value


class Site:
    def __init__(self, **environment):
        self.folder = tempfile.TemporaryDirectory(prefix="l2b-site-")
        self.data = Path(self.folder.name) / "data"
        self.log = Path(self.folder.name) / "output"
        self.environment = os.environ | {"L2B_DATA": str(self.data)} | environment
        self.environment.pop("DJANGO_SETTINGS_MODULE", None)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.process:
            self.stop()
            print(self.output)
        self.folder.cleanup()

    @property
    def output(self):
        return self.log.read_text()

    def start(self, *arguments, **environment):
        self.environment |= environment
        with self.log.open("w") as log:
            command = [L2B, "up", "--port", str(self.port), *arguments]
            self.process = subprocess.Popen(
                command,
                env=self.environment,
                stdout=log,
                stderr=log,
                preexec_fn=on_parents_death(signal.SIGTERM),
            )
        eventually(lambda: "L2B is up" in self.output or self.process.poll() is not None, seconds=120)
        assert self.process.poll() is None, self.output
        return self

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        return self.process.wait(60)

    def run(self, *arguments):
        """Run an `l2b` command beside the site."""
        return subprocess.run(
            [L2B, *arguments], env=self.environment, capture_output=True, text=True, timeout=60
        )

    def l2b(self, *arguments):
        result = self.run(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def partner(self, secret):
        return Partner(self.port, secret)

    def descendants(self):
        """The ids of every process that the site has started."""
        parents = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
        family = [self.process.pid]
        for pid in family:
            family += [child for child, parent in parents.items() if parent == pid]
        return family[1:]


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


class Response(NamedTuple):
    status_code: int
    headers: Any
    content: bytes

    def json(self):
        return json.loads(self.content)


class Partner(AtlasCalls):
    def __init__(self, port, secret):
        self.port = port
        self.secret = secret

    def request(self, method, path, body=None, headers=None):
        sent = {"Authorization": f"Bearer {self.secret}", "Content-Type": "application/json"} | (
            headers or {}
        )
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, sent)
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    def post(self, path, body, headers=None):
        return self.request("POST", path, json.dumps(body), headers)

    def usage(self):
        return self.request("GET", "/v1/usage").json()

    def state(self, carrier="VJ", action="VERIFY"):
        return {(d["carrier"], d["action"]): d["state"] for d in self.usage()["dimensions"]}.get(
            (carrier, action)
        )
