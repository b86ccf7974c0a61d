"""The host project in docs/, under a real server."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

from django.conf import settings

from tests.support.api import ROOT
from tests.support.site import Partner, eventually, free_port

HOST = ROOT / "docs" / "host"


class Host:
    def __init__(self, **environment):
        stores = {"DATABASE_URL": settings.L2B_DATA.database_url, "REDIS_URL": settings.REDIS_URL}
        self.environment = os.environ | stores | {"DJANGO_SETTINGS_MODULE": "agency.settings"} | environment
        self.port = free_port()

    def manage(self, *arguments):
        command = [sys.executable, "manage.py", *arguments]
        return subprocess.run(
            command, cwd=HOST, env=self.environment, capture_output=True, text=True, timeout=120
        )

    def start(self, interface):
        command = [sys.executable, "-m", "granian", f"agency.{interface}:application", "--log-level", "error"]
        command += ["--port", str(self.port), "--interface"]
        command += ["asginl"] if interface == "asgi" else ["wsgi", "--blocking-threads", "16"]
        self.process = subprocess.Popen(command, cwd=HOST, env=self.environment, start_new_session=True)
        eventually(self._serves, seconds=120)

    def _serves(self):
        assert self.process.poll() is None
        with suppress(OSError):
            return Partner(self.port, "").request("GET", "/status").status_code == 200

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
