from contextlib import ExitStack
from datetime import timedelta

from l2b.models import Booking, BookingAttempt
from l2b.transfer import config
from tests.support.api import Api
from tests.support.certificates import Certificate
from tests.support.upstream import Upstream

KEYED = {"Idempotency-Key": "key-1"}


def test_a_call_that_commits_never_uses_a_connection_that_has_been_idle(api, upstream, presets):
    upstream.keeps_alive = True
    api.search()
    api.search()
    api.order()
    api.pay()
    api.pay()
    api.post("/orderCommit.do", {})
    api.post("/cancelOrder.do", {"orderNo": "VJ-order"})
    api.post("/queryOrderDetails.do", {}, headers=KEYED)
    first, second, *committing = (received.port for received in upstream.received)
    assert (first, len({first, *committing})) == (second, 7)


def test_an_https_upstream_is_paid_only_if_its_certificate_holds(configured, site, tmp_path):
    good, stranger = Certificate(tmp_path), Certificate(tmp_path)
    misnamed = Certificate(tmp_path, names=["supplier.example"])
    expired = Certificate(tmp_path, lasts=timedelta(days=-1))
    trusted = tmp_path / "trusted.pem"
    trusted.write_text("".join(each.path.read_text() for each in (good, misnamed, expired)))
    shown = {"stranger": stranger, "misnamed": misnamed, "expired": expired, "good": good}
    with ExitStack() as stack:
        servers = {name: stack.enter_context(each.secure(Upstream())) for name, each in shown.items()}
        for name, server in servers.items():
            upstream = {"name": name, "live_url": server.url.replace("http", "https"), "identity": "header"}
            route = {"method": "POST", "path": f"/{name}", "upstream": name}
            route |= {"booking": "body.orderNo", "idempotency": "required"}
            config.apply({"upstream": [upstream], "route": [route]})
        acme = site.start(SSL_CERT_FILE=str(trusted)).partner(Api.for_client("ACME").secret)
        # One key serves for all, because a call that was never sent leaves it free.
        statuses = [acme.post(f"/{name}", {"orderNo": name}, KEYED).status_code for name in servers]
    assert (statuses, [len(each.received) for each in servers.values()]) == (
        [502, 502, 502, 200],
        [0, 0, 0, 1],
    )
    assert (Booking.objects.get().reference, BookingAttempt.objects.count()) == ("good", 0)
