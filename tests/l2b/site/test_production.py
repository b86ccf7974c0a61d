"""`l2b run`: a production deployment, as separate processes behind the example nginx."""

import http.client
import json
import os
import re
import shutil
import socket
import ssl
from contextlib import closing, suppress
from http.client import HTTPSConnection
from http.cookies import SimpleCookie
from urllib.parse import urlencode

import pytest

from l2b.models import Booking
from l2b.notices.watchdog import last_evaluation
from l2b.site.processes import Process, Supervisor
from tests.l2b.site.logins import give_a_real_password
from tests.support.api import ROOT, Api
from tests.support.certificates import Certificate
from tests.support.site import L2B, Response, Site, eventually, free_port
from tests.support.upstream import Reply

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
HOST = "api.example.com"

needs_nginx = pytest.mark.skipif(not NGINX, reason="nginx is not installed, so its example is not tested.")


@pytest.fixture
def production(site):
    site.environment |= {"L2B_PUBLIC_URL": f"https://{HOST}", "L2B_TRUSTED_PROXIES": "127.0.0.1"}
    return site


def test_the_deployment_checks_pass_with_https_and_fail_without(production):
    assert "no issues" in production.l2b("run", "check")
    production.environment["L2B_PUBLIC_URL"] = f"http://{HOST}"
    assert "SESSION_COOKIE_SECURE" in production.run("run", "check").stderr


@pytest.mark.parametrize(
    ("arguments", "environment", "cause"),
    [
        (["run", "web"], {}, "Set SECRET_KEY, DATABASE_URL, REDIS_URL, L2B_PUBLIC_URL"),
        (["evaluate"], {}, "SECRET_KEY is not set"),
        (["up"], {"L2B_PUBLIC_URL": HOST}, "L2B_PUBLIC_URL must be a scheme and a host"),
    ],
)
def test_a_wrong_environment_stops_the_start_with_its_cause(arguments, environment, cause):
    with Site(SECRET_KEY="", **environment) as site:
        result = site.run(*arguments)
    assert (result.returncode, cause in result.stderr, "Traceback" in result.stderr) == (1, True, False)


class Nginx(Process):
    """deploy/nginx.conf, with only its ports and files changed."""

    def __init__(self, folder, web_port):
        self.port, self.access_log = free_port(), folder / "l2b.log"
        self.certificate = Certificate(folder, [HOST]).path
        example = (ROOT / "deploy" / "nginx.conf").read_text()
        for old, new in {
            "127.0.0.1:8000": f"127.0.0.1:{web_port}",
            "listen 80": f"listen 127.0.0.1:{free_port()}",
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "/etc/ssl/l2b": self.certificate.parent,
            "/var/log/nginx": folder,
        }.items():
            example = example.replace(old, str(new))
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path {folder};" for kind in kinds)
        main = (
            f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ {temporary}\n{example} }}"
        )
        (folder / "nginx.conf").write_text(main)
        command = [NGINX, "-e", "stderr", "-g", "error_log stderr info;", "-c", folder / "nginx.conf"]
        super().__init__("nginx", command, log=folder / "error.log")

    def connect(self):
        context = ssl.create_default_context(cafile=self.certificate)
        connection = HTTPSConnection(HOST, timeout=60, context=context)
        loopback = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        connection.sock = context.wrap_socket(loopback, server_hostname=HOST)
        return connection

    def request(self, method, path, body=None, **headers):
        with closing(self.connect()) as connection:
            connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    def is_ready(self):
        with suppress(OSError):
            return self.request("GET", "/readyz").status_code == 200


@needs_nginx
def test_separate_processes_serve_partners_and_ops_through_nginx(
    configured, production, upstream, admin_user, tmp_path
):
    key = {"Authorization": f"Bearer {Api.for_client('ACME').secret}", "Content_Type": "application/json"}
    password = give_a_real_password(admin_user)
    assert "No migrations to apply" in production.l2b("run", "migrate")
    environment = production.environment | {"L2B_EVALUATION_SECONDS": "1", "L2B_ACCESS_LOG": "true"}
    log = tmp_path / "output"

    with Supervisor() as supervisor:
        for part in (["web", "--port", str(production.port)], ["worker"], ["beat"]):
            supervisor.start(Process(part[0], [L2B, "run", *part], env=environment, log=log))
        nginx = supervisor.start(Nginx(tmp_path, production.port))
        supervisor.processes[0].wait_until(nginx.is_ready)

        searched = nginx.request("POST", "/search.do?name=private", "{}", X_Forwarded_For="10.9.9.9", **key)
        assert searched.json()["status"] == 0
        assert upstream.received[-1].headers["X-Forwarded-For"] == "127.0.0.1"
        too_large = nginx.request("POST", "/search.do", Content_Length="3000000", **key)
        assert (too_large.status_code, too_large.json()["code"]) == (413, "request_too_large")

        form = nginx.request("GET", "/admin/login/")
        cookie = SimpleCookie(form.headers["Set-Cookie"])["csrftoken"]
        login = urlencode({"username": "admin", "password": password, "csrfmiddlewaretoken": cookie.value})
        headers = {"Cookie": f"csrftoken={cookie.value}", "Origin": f"https://{HOST}"}
        headers["Content_Type"] = "application/x-www-form-urlencoded"
        logged_in = nginx.request("POST", "/admin/login/", login, **headers)
        assert logged_in.status_code == 302
        assert all("Secure" in each for each in logged_in.headers.get_all("Set-Cookie"))
        assert "max-age=31536000" in form.headers["Strict-Transport-Security"]
        assert nginx.request("GET", re.search(r"/static/[^\"]+", form.content.decode())[0]).status_code == 200

        direct = production.partner("")
        assert direct.request("GET", "/readyz", headers={"Host": "10.0.0.1"}).status_code == 200
        assert direct.request("GET", "/admin/").headers["Location"] == f"https://{HOST}/admin/"
        eventually(last_evaluation, seconds=60)

    lines = [json.loads(line) for line in log.read_text().splitlines() if line.startswith("{")]
    assert [line["client"] for line in lines if line.get("route") == "/search.do"] == ["ACME"]
    assert searched.headers["X-Request-Id"] in nginx.access_log.read_text()
    assert "private" not in nginx.access_log.read_text() + log.read_text()


@needs_nginx
def test_nginx_passes_every_header_that_l2b_does_and_logs_no_query(
    configured, production, upstream, tmp_path, monkeypatch
):
    monkeypatch.setattr(http.client, "_MAXLINE", 2**21)
    key = {"Authorization": f"Bearer {Api.for_client('ACME').secret}", "Content_Type": "application/json"}

    def pay_with_a_header_of(size):
        paid = {"status": 0, "orderNo": f"VJ-{size}"}
        upstream.reply = Reply(paid, headers=[("Content-Type", "application/json"), ("X-Trace", "x" * size)])
        return nginx.request("POST", "/pay.do?name=private", json.dumps(paid), **key)

    with Supervisor() as supervisor:
        command = [L2B, "run", "web", "--port", str(production.port)]
        web = supervisor.start(Process("web", command, env=production.environment))
        nginx = supervisor.start(Nginx(tmp_path, production.port))
        web.wait_until(nginx.is_ready)

        for size in (4_200, 400_000):
            assert len(pay_with_a_header_of(size).headers["X-Trace"]) == size
        assert Booking.objects.count() == 2
        assert pay_with_a_header_of(2**20).json()["code"] == "upstream_unreachable"

        upstream.reply = Reply(headers=[("Content-Disposition", "José.pdf")])
        unusual = {"agency_code": "A1", "X_L2B_Client": "OTHER", "Authorization": key["Authorization"]}
        with closing(nginx.connect()) as connection:
            connection.request("POST", "/search.do", "{}", unusual)
            assert connection.getresponse().headers["Content-Disposition"] == "José.pdf"
        assert [upstream.received[-1].headers[name] for name in ("agency_code", "X_L2B_Client")] == [
            "A1",
            None,
        ]

        long, too_long = "private" * 4_500, "private" * 5_000
        upstream.reply = None
        assert nginx.request("POST", "/search.do", "{}", X_Trace=long, **key).status_code == 200
        assert nginx.request("POST", f"/search.do?{long}", "{}", **key).status_code == 200
        refused = [
            nginx.request("POST", "/search.do", "{}", X_Trace=too_long, **key),
            nginx.request("POST", f"/search.do?{too_long}", "{}", **key),
            nginx.request("POST", "/search.do?name=private", Content_Length="3000000", **key),
        ]
        assert {(each.status_code, each.json()["code"]) for each in refused} == {(413, "request_too_large")}

        web.stop()
        assert nginx.request("GET", "/portal/reset/private/?name=private").status_code == 502

    assert f"127.0.0.1:{production.port} 502" in nginx.access_log.read_text()
    assert "private" not in nginx.access_log.read_text() + nginx.log.read_text()
