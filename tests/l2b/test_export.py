import tomllib

import pytest

from l2b.gateway.models import Route, Upstream
from l2b.models import Carrier, Rule
from l2b.transfer import config
from ratelimits.models import Account, Client, Plan
from tests.support.api import configure, l2b, set_limits, set_rule
from webhooks.models import Channel

ROBOT = "https://oapi.dingtalk.com/robot/send?access_token=s3cr3t"


@pytest.fixture
def exported(configured):
    configure("""
        [[upstream]]
        name = "supplier"
        live_headers = { x-token = "s3cr3t" }
        [[carrier]]
        code = "NO"
        name = "\\"Neos\\" \\\\ 航空"
        [[plan]]
        name = "standard"
        rate_per_second = 0.5
        price_per_excess_search = 0.000005
        [[client]]
        code = "ACME"
        upstream_headers = { a = "s3cr3t" }
        live = { burst = 7, net_cancellations = false, upstream_headers = { a = "s3cr3t" } }
        sandbox = { reuse_pool = "web" }
        [[rule]]
        client = "ACME"
        limit = 62.5
        base_orders = 1
        [[route]]
        method = "POST"
        path = "/search.do"
        search = "!(body.requestId)"
        reuse = "on"
        single_use = true
        reuse_seconds = 60
        price = "routings[*].adultPrice"
        departure = "body.fromDate"
        stale_percent = 0.5
        ignore_headers = ["User-Agent"]
    """)
    Channel.objects.create(kind="dingtalk", target=ROBOT, secret="SECs3cr3t")
    return l2b("export")


def test_an_export_holds_no_secret_and_applying_it_loses_none(exported):
    assert "s3cr3t" not in exported
    changes = configure(exported, prune=True)
    assert (list(changes.differences()), changes.effects) == ([], [])
    assert Channel.objects.values_list("target", "secret").get(kind="dingtalk") == (ROBOT, "SECs3cr3t")
    assert Upstream.objects.get().live_headers == {"x-token": "s3cr3t"}


def test_an_export_undoes_later_changes(exported):
    set_rule(limit=1)
    set_limits(daily_quota=5, scopes=["x"])
    configure(exported)
    assert l2b("export") == exported


def test_an_export_rebuilds_an_empty_site_and_says_which_channels_it_cannot(exported):
    for model in Rule, Route, Upstream, Carrier, Channel, Account, Client, Plan:
        model.objects.all().delete()
    document = tomllib.loads(exported)
    assert "(live dingtalk" in config.apply(document).effects[-1]
    rebuilt = tomllib.loads(l2b("export"))
    assert rebuilt.keys() == document.keys() - {"channel"}
    assert all(sorted(rebuilt[name], key=str) == sorted(document[name], key=str) for name in rebuilt)
    search = Route.objects.filter(reuse="on", single_use=True, reuse_seconds=60, stale_percent=0.5)
    assert search.values_list("price", "departure", "ignore_headers").get() == (
        "routings[*].adultPrice",
        "body.fromDate",
        ["User-Agent"],
    )
    assert Account.objects.get(reuse_pool="web").environment == "sandbox"
