"""What depends on how the web server hands a request over, and the docs' examples. One site serves all."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

from tests.support.api import ROOT, configure, l2b, set_limits
from tests.support.signing import signature_headers

OPS_TOKEN = "t" * 32
TARGETS = [
    "/orders/plain?",
    "/orders/plain?b=%2f+%20&a=%C3%A9&a=&c",
    "/orders/a%20b%25c%3Fd",
    "/orders/%E6%9D%B1%E4%BA%AC",
    "/orders/%c3%a9",
    "/orders/a:b@c+d,e~f",
    "/orders/a%3Ab%40c%2Bd%2Ce%7Ef",
    "/orders/a:b%40c(d)%2B",
]


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def status_of(site, target, headers):
    with closing(HTTPConnection("127.0.0.1", site.port, timeout=60)) as connection:
        connection.putrequest("GET", target)
        for name, value in headers:
            connection.putheader(name, value)
        connection.endheaders()
        return connection.getresponse().status


def test_the_docs_examples_signed_paths_and_forwarded_addresses(configured, upstream, site, settings):
    configure('[[route]]\nmethod = "GET"\npath = "/orders/{id}"\nupstream = "supplier"')
    key = l2b("key", "ACME", "--env", "live", "--signing").strip()
    bearer = "Authorization", f"Bearer {l2b('key', 'ACME', '--env', 'sandbox').strip()}"
    set_limits(environment="sandbox", allowed_ips=["203.0.113.7"])
    site.start(
        "--workers=1",
        SECRET_KEY=settings.SECRET_KEY,
        L2B_OPS_TOKENS=OPS_TOKEN,
        L2B_TRUSTED_PROXIES="127.0.0.1",
    )

    def run(*command):
        names = {"L2B_URL": site.url, "L2B_KEY": key, "OPS_TOKEN": OPS_TOKEN, "no_proxy": "127.0.0.1"}
        return json.loads(subprocess.check_output(command, env=os.environ | names, timeout=60))

    assert run(sys.executable, "-c", example("keys.md", "python"))["status"] == 0
    assert run("sh", "-ec", example("keys.md", "sh"))["status"] == 0
    assert run("sh", "-ec", example("bookings.md", "sh")) == json.loads(example("bookings.md", "json"))

    signed = {path: status_of(site, path, signature_headers(key, "GET", path).items()) for path in TARGETS}
    assert signed == dict.fromkeys(TARGETS, 200)

    # Some proxies add a header of their own, rather than extend the caller's.
    allowed, other = ("X-Forwarded-For", "203.0.113.7"), ("X-Forwarded-For", "198.51.100.9")
    lines = [other, allowed], [allowed, other]
    assert [status_of(site, "/v1/usage", [bearer, *each]) for each in lines] == [200, 403]
