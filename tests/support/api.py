import io
import tomllib
from pathlib import Path

from django.core.management import call_command

from l2b.models import Booking
from l2b.transfer import config
from ratelimits.core import config_cache
from ratelimits.issuing import issue_key
from ratelimits.models import Account
from tests.support.gateway import GatewayClient

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs" / "example.toml"


def example(upstream_url):
    document = config.read(EXAMPLE)
    document["upstream"][0]["live_url"] = upstream_url
    return document


def configure(toml, **options):
    """Apply TOML text, and let this process's copy of the configuration catch up."""
    changes = config.apply(tomllib.loads(toml), **options)
    config_cache.poll()
    return changes


def set_limits(client="ACME", environment="live", **limits):
    config.apply({"client": [{"code": client, environment: limits}]})
    config_cache.poll()


def set_rule(**values):
    """Change the example's rule for VERIFY on VJ."""
    changes = config.apply({"rule": [{"carrier": "VJ", "action": "VERIFY"} | values]})
    config_cache.poll()
    return changes


def l2b(*arguments):
    """Run an `l2b` command in this process, and return what it printed."""
    out = io.StringIO()
    call_command("l2b", *map(str, arguments), stdout=out)
    return out.getvalue()


class AtlasCalls:
    """The example's routes, for anything with `post(path, body)`."""

    def search(self, **body):
        return self.post("/search.do", {"fromCity": "SGN"} | body)

    def verify(self, token="VJ-1", **body):
        return self.post("/verify.do", {"routingIdentifier": token} | body)

    def offers(self, carrier="VJ", **body):
        return self.post("/getOffers.do", {"outboundSegments": [{"carrier": carrier}]} | body)

    def order(self, session="VJ-session", **body):
        return self.post("/order.do", {"sessionId": session, "offerId": ""} | body)

    def pay(self, order="VJ-order", **body):
        return self.post("/pay.do", {"orderNo": order} | body)


class Api(AtlasCalls):
    """A partner, calling through the whole middleware stack of this process."""

    def __init__(self, secret):
        self.secret = secret
        self.http = GatewayClient(headers={"Authorization": f"Bearer {secret}"})

    @classmethod
    def for_client(cls, code, environment="live"):
        account = Account.objects.get(client__code=code, environment=environment)
        key, secret = issue_key(account)
        config_cache.poll()
        api = cls(secret)
        api.account, api.key = account, key
        return api

    def post(self, path, body, **extra):
        return self.http.post(path, body, content_type="application/json", **extra)

    def usage(self):
        return self.http.get("/v1/usage").json()

    def dimension(self, carrier="VJ", action="VERIFY"):
        (found,) = (d for d in self.usage()["dimensions"] if (d["carrier"], d["action"]) == (carrier, action))
        return found


def l2b_headers(response):
    """State, current, limit and window, each None if absent."""
    return tuple(
        response.headers.get(f"x-l2b-{name}") for name in ("state", "current", "limit", "window-minutes")
    )


def statuses(responses):
    return [response.status_code for response in responses]


def mount(preset, url, *options, identity="forward"):
    """Apply a preset, and let this process's copy of the configuration catch up."""
    printed = l2b("apply", "--preset", preset, "--upstream", url, "--identity", identity, *options)
    config_cache.poll()
    return printed


def add_routes(*routes, **upstream):
    """POST routes to the example's upstream, whose own settings may change too."""
    routes = [{"method": "POST", "upstream": "supplier"} | route for route in routes]
    config.apply({"upstream": [{"name": "supplier"} | upstream], "route": routes})
    config_cache.poll()


def ledger():
    """Each booking's reference and carrier, and whether it still counts."""
    rows = Booking.objects.order_by("pk").values_list("reference", "carrier", "cancelled_at", "voided_at")
    return [(reference, carrier, not any(ends)) for reference, carrier, *ends in rows]
