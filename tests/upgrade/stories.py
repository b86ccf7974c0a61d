"""A little of everything that users store."""

import time
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from l2b import overrides, retention, statements
from l2b.evaluation import looks, reports
from l2b.models import Carrier
from l2b.models.contracts import AirlineCount
from portal.models import Invitation, Membership
from ratelimits.models.requests import PartnerRequest
from tests.support.api import Api, add_routes, configure, l2b, set_rule
from tests.support.upstream import HANG_UP, Reply, Upstream
from webhooks.dispatcher import deliver_due

LOST_ORDER = "an order whose answer never came"


def live_a_little(api, clock, upstream, settings, user):
    settings.L2B_OUTBOUND_ALLOW = ["127.0.0.0/8"]
    account, client = api.account, api.account.client
    clock.move_to(datetime(2026, 11, 1, 12, tzinfo=UTC))
    api.verify()
    clock.evaluate()
    clock.advance(40 * 86_400)

    with Upstream() as receiver:
        receiver.reply = Reply()
        configure(f"""
            carrier = [{{ code = "VJ", contract_limit = 100 }}]
            upstream = [{{ name = "supplier", live_headers = {{ x-token = "internal" }} }}]
            channel = [{{ client = "ACME", kind = "webhook", target = "{receiver.url}" }}]
        """)
        set_rule(limit=0.5)
        for call in (api.search, api.verify, api.verify, api.pay, lambda: api.offers("ZZ")):
            call()
        clock.evaluate(2)
        deliver_due()

    add_routes(
        {"path": "/order.do", "order": "response.orderNo"},
        {"path": "/login", "login": "serial"},
        identity="forward",
    )
    api.post("/login", {})
    api.post("/order.do", {"sessionId": "VJ-2"}, headers={"Idempotency-Key": "answered"})
    upstream.reply = HANG_UP
    api.post("/order.do", {"sessionId": "VJ-1"}, headers={"Idempotency-Key": LOST_ORDER})
    api.pay("VJ-lost")

    sandbox, day = Api.for_client("ACME", "sandbox"), str(timezone.now().date() + timedelta(days=30))
    trip = {"origin": "SGN", "destination": "HAN", "departureDate": day}
    offer = sandbox.post("/v1/flights/search", trip).json()["offers"][0]["offerId"]
    sandbox.post("/v1/flights/search", trip | {"wait": False})
    people = {"contact": {"email": "a@example.com"}, "passengers": [{"firstName": "A", "lastName": "Test"}]}
    sandbox.post("/v1/flights/orders", {"offerId": offer} | people, headers={"Idempotency-Key": "sandbox"})

    configure('carrier = [{ code = "VJ", contract_limit = 0.1, contract_mode = "enforce" }]')
    looks.enter(AirlineCount(carrier=Carrier.objects.get(code="VJ"), looks=50))
    add_routes({"path": "/search.do", "reuse": "observe"})
    upstream.reply = None
    api.search(airlines=["VJ"])
    clock.evaluate()

    l2b("key", "ACME", "--env", "live", "--signing")
    tomorrow = timezone.now() + timedelta(days=1)
    overrides.force_state(account, "5J", "VERIFY", "WARNING", tomorrow, "A drill")
    PartnerRequest.objects.create(account=account, kind="raise_cap")
    Membership.objects.create(user=user, client=client)
    Invitation.objects.create(client=client, email="b@example.com", digest="0" * 64, expires_at=tomorrow)
    statements.note_terms()
    reports.note(time.time())
    retention.prune(timezone.now())
