"""Redis as a careful operator runs it: over TLS, with a user who has few rights."""

import secrets
import socketserver
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from redis import ConnectionPool, RedisError

from ratelimits.core.redis.nodes import Node
from tests.support.api import Api, set_limits
from tests.support.certificates import Certificate
from tests.support.redis_nodes import RedisNode, start_sentinel
from tests.support.site import eventually

PASSWORD = secrets.token_hex()
ELSEWHERE = ["elsewhere.test"]


def send_a_task(site, **environment):
    """With Celery's own command, on the site's settings."""
    app = [sys.executable, "-m", "celery", "--app", "l2b.site"]
    return subprocess.run(
        [*app, "call", "l2b.prune"], env=site.environment | environment, capture_output=True, text=True
    )


def certificate_with(fault, folder):
    return Certificate(folder, ELSEWHERE) if fault == "mismatch" else Certificate(folder)


def url_with(fault, url):
    """Its query is what makes the certificate trusted."""
    return url if fault == "mismatch" else url.partition("?")[0]


def logins(node):
    statistics = node.client.info("commandstats")
    return sum(statistics.get(f"cmdstat_{name}", {}).get("calls", 0) for name in ("auth", "hello"))


@pytest.mark.parametrize("variable", ["REDIS_URL", "L2B_BROKER_URL"])
@pytest.mark.parametrize("fault", ["self-signed", "mismatch"])
def test_the_broker_gives_no_password_to_a_server_it_cannot_verify(
    supervisor, tmp_path, site, variable, fault
):
    node = RedisNode(supervisor, tmp_path, PASSWORD, certificate=certificate_with(fault, tmp_path))
    url = url_with(fault, node.url)
    before = logins(node)
    assert "CERTIFICATE_VERIFY_FAILED" in send_a_task(site, **{variable: url}).stderr
    assert logins(node) == before


@pytest.mark.parametrize(
    "query",
    [
        "ssl_ca_certs={authority}&ssl_check_hostname=false",
        "ssl_ca_certs={authority}&ssl_check_hostname=no&ssl_cert_reqs=CERT_REQUIRED",
        "ssl_cert_reqs=none",
    ],
)
def test_a_brokers_url_may_say_what_to_trust(supervisor, tmp_path, site, query):
    certificate = Certificate(tmp_path, ELSEWHERE)
    node = RedisNode(supervisor, tmp_path, PASSWORD, certificate=certificate)
    url = f"rediss://:{PASSWORD}@127.0.0.1:{node.port}/0?{query.format(authority=certificate.path)}"
    assert send_a_task(site, L2B_BROKER_URL=url).returncode == 0
    assert node.client.llen("l2b") == 1


def test_a_misspelt_demand_for_a_certificate_stops_the_start(site):
    site.environment["L2B_BROKER_URL"] = "rediss://127.0.0.1:1/0?ssl_cert_reqs=require"
    assert "ssl_cert_reqs must be required, optional or none" in site.run("export").stderr


@pytest.mark.parametrize(("names", "is_greeted"), [(["127.0.0.1"], True), (ELSEWHERE, False)])
def test_an_amqps_broker_needs_a_certificate_for_its_name(tmp_path, site, names, is_greeted):
    heard = []

    class Listener(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                heard.append(self.request.recv(4))

    certificate = Certificate(tmp_path, names)
    with certificate.secure(socketserver.TCPServer(("127.0.0.1", 0), Listener)) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"amqps://l2b:{PASSWORD}@127.0.0.1:{server.server_address[1]}/"
        send_a_task(site, L2B_BROKER_URL=url, SSL_CERT_FILE=str(certificate.path))
        server.shutdown()
    assert (b"AMQP" in heard) == is_greeted


@pytest.mark.parametrize("fault", ["self-signed", "mismatch"])
def test_sentinels_are_verified_too(supervisor, tmp_path, site, fault):
    _, _, environment = start_sentinel(supervisor, tmp_path, certificate_with(fault, tmp_path))
    site.environment |= environment | {"REDIS_URL": url_with(fault, environment["REDIS_URL"])}
    assert "CERTIFICATE_VERIFY_FAILED" in site.run("evaluate").stderr
    assert "CERTIFICATE_VERIFY_FAILED" in send_a_task(site).stderr


@pytest.mark.parametrize("variable", ["REDIS_URL", "L2B_REDIS_CLUSTER"])
def test_counters_are_not_kept_on_a_server_with_anothers_certificate(supervisor, tmp_path, site, variable):
    node = RedisNode(supervisor, tmp_path, PASSWORD, certificate=Certificate(tmp_path, ELSEWHERE))
    site.environment[variable] = node.url
    before = logins(node)
    assert "CERTIFICATE_VERIFY_FAILED" in site.run("evaluate").stderr
    assert logins(node) == before


def test_calls_that_come_at_once_are_all_metered_over_tls(configured, supervisor, tmp_path, site):
    node = RedisNode(supervisor, tmp_path, PASSWORD, certificate=Certificate(tmp_path))
    set_limits(burst=1000)
    acme = site.partner(Api.for_client("ACME").secret)
    site.start(REDIS_URL=node.url)
    with ThreadPoolExecutor(100) as threads:
        responses = list(threads.map(lambda _: acme.offers(), range(100)))
    assert ['"daily"' in response.headers["RateLimit"] for response in responses] == [True] * 100
    assert acme.usage()["quota"]["used"] == 100


def test_the_site_runs_as_a_user_without_channels_or_dangerous_commands(
    configured, supervisor, tmp_path, site
):
    user = f"user l2b on >{PASSWORD} ~* resetchannels +@all -@dangerous -@pubsub"
    node = RedisNode(supervisor, tmp_path, secrets.token_hex(), user)
    acme = site.partner(Api.for_client("ACME").secret)
    site.start(REDIS_URL=f"redis://l2b:{PASSWORD}@127.0.0.1:{node.port}/0", L2B_EVALUATION_SECONDS="1")
    acme.verify()
    eventually(lambda: acme.state() == "NORMAL" or "exited" in site.output)
    assert ("exited" in site.output, node.client.acl_log()) == (False, [])
    site.stop()


def test_a_dead_servers_error_is_not_raised_for_a_healthy_one(supervisor, tmp_path):
    certificate = Certificate(tmp_path)
    servers = [RedisNode(supervisor, tmp_path, PASSWORD, certificate=certificate) for _ in range(2)]
    dead, healthy = (Node(ConnectionPool.from_url(server.url), timeout=5) for server in servers)
    dead.ping()
    healthy.ping()
    servers[0].process.kill()
    with pytest.raises(RedisError):
        dead.ping()
    # Only a read that has to wait looks at OpenSSL's queue of errors.
    assert healthy.exchange([("BLPOP", "nothing", 0.05)]) == [None]
