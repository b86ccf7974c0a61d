"""The host project in docs/, under a real server."""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from tests.support.api import ROOT
from tests.support.site import Partner, eventually, free_port

HOST = ROOT / "docs" / "host"
PROGRAMS = Path(sys.executable).parent

WSGI, ASGI = "agency.wsgi:application", "agency.asgi:application"
GRANIAN = "granian --log-level error --port {port} --workers {workers}"
GUNICORN = "gunicorn --log-level warning --no-control-socket --bind 127.0.0.1:{port} --workers {workers}"
UWSGI = "uwsgi --disable-logging --http-socket 127.0.0.1:{port} --processes {workers}"
UWSGI += " --hook-master-start 'unix_signal:15 gracefully_kill_them_all'"
SERVERS = {
    "wsgi": f"{GRANIAN} --interface wsgi --blocking-threads 16 {WSGI}",
    "asgi": f"{GRANIAN} --interface asginl {ASGI}",
    "gunicorn": f"{GUNICORN} {WSGI}",
    "gunicorn-preload": f"{GUNICORN} --preload {WSGI}",
    "uwsgi": f"{UWSGI} --master --enable-threads --virtualenv {{environment}} --module {WSGI}",
    "uvicorn": f"uvicorn --log-level warning --port {{port}} --workers {{workers}} {ASGI}",
}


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

    def start(self, server, workers=1):
        blanks = {"port": self.port, "workers": workers, "environment": sys.prefix}
        program, *arguments = (word.format(**blanks) for word in shlex.split(SERVERS[server]))
        command = [PROGRAMS / program, *arguments]
        self.process = subprocess.Popen(command, cwd=HOST, env=self.environment, start_new_session=True)
        eventually(self._serves, seconds=120)

    def _serves(self):
        assert self.process.poll() is None
        with suppress(OSError):
            return Partner(self.port, "").request("GET", "/status").status_code == 200

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
