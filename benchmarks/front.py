"""A gateway with the atlas preset and metrics on, on one core with Redis. All else has the other core."""

import base64
import gzip
import json
import os
import random
import re
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from harness import CORES, free_port, is_listening, on_core, private_site

UNCOUNTED = "/uncounted"  # /search.do, without reading its carriers
AMPLE = {"rate_per_second": 1e6, "burst": 10**6, "daily_quota": 10**9}
ALLOWANCE = {"free_searches_per_day": 10**8, "searches_per_booking": 500}
SEARCH = json.dumps(
    {"tripType": "1", "adultNum": 1, "fromCity": "SGN", "toCity": "HAN", "fromDate": "20270401"}
)

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr error;
events { worker_connections 8192; }
http { access_log off; log_not_found off; sendfile on; keepalive_requests 100000000; %s %s }
"""
TEMPORARY_PATHS = "".join(
    f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
)
# `?reply=NAME` is answered with that file, whatever the path and the method.
SUPPLIER = """server {
    listen 127.0.0.1:%d backlog=4096; root replies; default_type application/json; etag off;
    gzip_static always; client_max_body_size 4m;
    location / { error_page 404 405 =200 /replies/$arg_reply; }
    location /replies/ { internal; alias replies/; }
}"""

_random = random.Random(0)


def routing(number):
    """An offer of about 1.8 kB, with a token as long as Atlas's."""
    segment = {"carrier": "VJ", "flightNumber": f"VJ{number}", "depAirport": "SGN", "arrAirport": "HAN"}
    fees = [
        {"kind": "refund", "hoursBefore": hours, "amount": _random.randrange(9999)} for hours in range(18)
    ]
    token = base64.b64encode(_random.randbytes(450)).decode()
    return {
        "routingIdentifier": token,
        "adultPrice": number * 1.25,
        "fromSegments": [segment] * 2,
        "rule": fees,
    }


def search_of(size):
    count = round(size / len(as_json(routing(0))))
    return {"routings": [routing(number) for number in range(count)], "status": 0, "msg": "success"}


def as_json(document):
    return json.dumps(document, separators=(",", ":")).encode()


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or sys.exit(f"Install {name}.")


class Front:
    def __init__(self, supervisor):
        from django.conf import settings

        from l2b import presets
        from l2b.transfer import config

        self.supervisor, self.folder = supervisor, settings.L2B_DATA.path
        self.environment = os.environ | {
            "DATABASE_URL": settings.L2B_DATA.database_url,
            "L2B_PUBLIC_URL": "https://api.example.com",
            "L2B_METRICS_TOKEN": "m" * 32,
        }
        (self.folder / "replies").mkdir()
        self.supplier = self.nginx(lambda port: SUPPLIER % port, CORES[-1])
        config.apply(
            presets.document("atlas", f"http://127.0.0.1:{self.supplier}", "header")
            | {"carrier": [{"code": "VJ"}], "plan": [{"name": "ample"} | AMPLE | ALLOWANCE]}
            | {"rule": [{"limit": 10**7, "base_orders": 100, "mode": "enforce"}]}
        )
        (search,) = (route for route in presets.routes("atlas") if route["path"] == "/search.do")
        unread = dict.fromkeys(("carrier", "market", "response_carrier", "departure"), "") | {"reuse": "off"}
        config.apply({"route": [search | unread | {"path": UNCOUNTED, "upstream": "atlas"}]})

    def reply(self, name, body, is_gzipped=True):
        name, body = (f"{name}.gz", gzip.compress(body, 6)) if is_gzipped else (name, body)
        (self.folder / "replies" / name).write_bytes(body)

    def key(self, client, environment="live", **limits):
        from l2b.transfer import config
        from ratelimits.issuing import issue_key
        from ratelimits.models import Account

        config.apply(
            {"client": [{"code": client, "live_approved": True, "live": {"plan": "ample"} | limits}]}
        )
        return issue_key(Account.objects.get(client__code=client, environment=environment)).secret

    def nginx(self, server, core):
        port = free_port()
        (file := self.folder / f"nginx-{port}.conf").write_text(NGINX % (TEMPORARY_PATHS, server(port)))
        self.start("nginx", [program("nginx"), "-p", self.folder, "-c", file, "-e", "stderr"], port, core)
        return port

    def web(self, workers=1, source=Path(__file__).parents[1]):
        """`l2b run web`, from the given source tree. Returns its port and its process."""
        port = free_port()
        command = [sys.executable, "-c", "from l2b.site.cli import main; main()", "run", "web"]
        command += ["--port", str(port), "--workers", str(workers)]
        environment = self.environment | {"PYTHONPATH": str(source)}
        return port, self.start("The gateway", command, port, CORES[0], env=environment, cwd=source)

    def start(self, name, command, port, core, **popen):
        from l2b.site.processes import Process

        process = Process(name, command, grace_seconds=2, log=self.folder / "logs" / "front.log", **popen)
        with on_core(core):
            self.supervisor.start(process).wait_until(lambda: is_listening(port))
        return process


@contextmanager
def front():
    with private_site() as supervisor, on_core(CORES[-1]):
        yield Front(supervisor)


def peak_megabytes(process):
    """Of the process and each of its children."""
    family = [process.child.pid]
    family += map(int, Path(f"/proc/{family[0]}/task/{family[0]}/children").read_text().split())
    peaks = (re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1] for pid in family)
    return [int(peak) // 1024 for peak in peaks]
