"""`l2b up`, as real processes."""

import os
import re
import shlex
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest

from l2b.evaluation import runs
from l2b.models import Booking, SlotCount
from ratelimits.models import ApiKey
from tests.l2b.monitoring.scraping import TOKEN, Scrape
from tests.l2b.site.logins import give_a_real_password
from tests.support.api import EXAMPLE, Api, set_limits, statuses
from tests.support.browser import browser, page  # noqa: F401
from tests.support.site import Site, eventually, free_port, is_running


@pytest.fixture
def new_site():
    """A site with private servers and a secret key of its own."""
    with Site(SECRET_KEY="") as site:
        yield site


def test_a_dimension_goes_into_control_and_is_released_by_paying(new_site, upstream, tmp_path):
    site = new_site.start(L2B_EVALUATION_SECONDS="1")
    file = tmp_path / "l2b.toml"
    file.write_text(EXAMPLE.read_text().replace("http://127.0.0.1:9000", upstream.url))
    site.l2b("apply", file)
    acme = site.partner(site.l2b("key", "ACME", "--env", "live"))

    def verify_live(times):
        for _ in range(times):
            eventually(lambda: acme.verify("VJ-old").status_code == 200)

    verify_live(127)
    eventually(lambda: acme.usage()["dimensions"] and acme.usage()["dimensions"][0]["requests"] == 127)
    assert acme.state() == "NORMAL"
    verify_live(1)
    eventually(lambda: acme.verify("VJ-repeated", fail=1).headers["x-l2b-state"] == "WARNING")
    last_live = acme.verify("VJ-repeated")
    verify_live(31)
    eventually(lambda: acme.verify("VJ-old", fail=1).headers["x-l2b-state"] == "REJECTED")
    assert acme.state() == "CONTROL"

    seen = upstream.calls("/verify.do")
    searched = acme.search().json()["routings"][0]["routingIdentifier"]
    degraded, rejected = acme.verify("VJ-repeated"), acme.verify(searched)
    assert (degraded.headers["x-l2b-state"], degraded.content) == ("DEGRADED", last_live.content)
    assert (rejected.headers["x-l2b-state"], rejected.json()["status"]) == ("REJECTED", 907)
    assert upstream.calls("/verify.do") == seen
    assert acme.verify("5J-other").headers["x-l2b-state"] == "NORMAL"

    order = acme.order(last_live.json()["sessionId"]).json()
    assert acme.pay(order["orderNo"]).json()["status"] == 0
    eventually(lambda: acme.state() == "WARNING")
    eventually(lambda: acme.state() == "NORMAL")
    assert acme.verify(searched).json()["status"] == 0

    processes = site.descendants()
    assert site.stop(signal.SIGINT) == 0
    assert len(processes) > 5
    assert not any(map(is_running, processes))

    site.start()
    assert acme.usage()["searches"]["bookings"] == 1
    assert "Another `l2b up` is using" in site.run("up", "--port", str(free_port())).stderr
    assert "Cannot listen on" in site.run("up", "--port", str(site.port)).stderr

    processes = site.descendants()
    site.stop(signal.SIGKILL)
    eventually(lambda: not any(map(is_running, processes)))


def test_the_demo_shows_all_three_states_and_its_curl_line_works(new_site):
    site = new_site.start("--demo", L2B_EVALUATION_SECONDS="1")
    curl = shlex.split(eventually(lambda: re.search("curl .*", site.output))[0])
    path, secret = curl[2].removeprefix(site.url), curl[4].split()[-1]
    assert site.partner(secret).request("POST", path, curl[-1]).json()["status"] == 0
    partners = [site.partner(secret) for secret in re.findall(r"live +(dt_live_\w+)", site.output)]
    eventually(lambda: [partner.state() for partner in partners] == ["NORMAL", "WARNING", "CONTROL"], 120)
    eventually(lambda: "hit" in partners[0].search(fromCity="MNL").headers.get("Cache-Status", ""))


def test_the_demo_stays_out_of_a_real_database(configured, site):
    assert "holds real configuration" in site.run("up", "--demo", "--port", str(site.port)).stderr


def test_several_workers_share_limits_and_all_hear_of_a_revocation(configured, site, upstream, admin_client):
    set_limits(daily_quota=10)
    acme = site.start("--workers", "3").partner(Api.for_client("ACME").secret)
    with ThreadPoolExecutor(50) as pool:
        assert sorted(statuses(pool.map(lambda _: acme.offers(), range(50)))) == [200] * 10 + [429] * 40

        chunked = acme.request("POST", "/pay.do", iter([b'{"orderNo":', b'"VJ-1"}']))
        assert (chunked.status_code, upstream.received[-1].body) == (200, b'{"orderNo":"VJ-1"}')

        selected = {"action": "revoke", "_selected_action": ApiKey.objects.get().pk}
        admin_client.post("/admin/l2b_ratelimits/apikey/", selected)
        eventually(lambda: set(statuses(pool.map(lambda _: acme.offers(), range(30)))) == {401}, seconds=2)


def test_metrics_outlive_workers_and_stopping_loses_no_call_or_count(configured, site, upstream):
    set_limits(rate_per_second=1000, burst=1000)
    acme = site.start("--workers", "2", L2B_METRICS_TOKEN=TOKEN).partner(Api.for_client("ACME").secret)

    def counted():
        scrape = Scrape(site.partner(TOKEN).request("GET", "/metrics"))
        return scrape("l2b_requests_total", route="/search.do", status="200")

    def workers():
        return [int(file.stem.partition("_")[2]) for file in site.data.glob("metrics/*/histogram_*.db")]

    searches = 40
    eventually(lambda: answers(site) and len(workers()) == 2, seconds=60)
    assert statuses(acme.search() for _ in range(searches)) == [200] * searches
    eventually(lambda: [counted() for _ in range(6)] == [searches] * 6)
    killed = min(set(workers()) & set(site.descendants()))
    os.kill(killed, signal.SIGKILL)
    eventually(lambda: answers(site) and len(workers()) == 3, seconds=60)
    assert [counted() for _ in range(6)] == [searches] * 6

    may_answer, may_answer_the_absent = threading.Event(), threading.Event()

    def when_allowed(received):
        (may_answer_the_absent if b"absent" in received.body else may_answer).wait(60)
        return upstream.atlas(received)

    upstream.reply = when_allowed
    with ThreadPoolExecutor() as pool, socket.create_connection(("127.0.0.1", site.port)):
        calls = [pool.submit(acme.pay), *(pool.submit(acme.offers) for _ in range(3))]
        with closing(HTTPConnection("127.0.0.1", site.port)) as hangs_up:
            headers = {"Authorization": f"Bearer {acme.secret}", "Content-Type": "application/json"}
            hangs_up.request("POST", "/pay.do", '{"orderNo": "VJ-absent"}', headers)
            eventually(lambda: (upstream.calls("/pay.do"), upstream.calls("/getOffers.do")) == (2, 3))
        site.process.terminate()
        eventually(lambda: not answers(site))
        may_answer.set()
        assert statuses(call.result() for call in calls) == [200] * 4
    with pytest.raises(subprocess.TimeoutExpired):
        site.process.wait(3)
    may_answer_the_absent.set()
    assert site.process.wait(60) == 0

    list(runs.evaluate(time.time()))
    assert Booking.objects.count() == 2
    assert sum(SlotCount.objects.filter(dimension__action="GET_OFFERS").values_list("live", flat=True)) == 3


def answers(site):
    try:
        with closing(HTTPConnection("127.0.0.1", site.port, timeout=2)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
    except OSError:
        return False


def test_ops_log_in_over_plain_http_on_loopback(site, page, admin_user):  # noqa: F811
    password = give_a_real_password(admin_user)
    site.start()
    page.goto(f"{site.url}/admin")
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("button", name="Log out").wait_for()
