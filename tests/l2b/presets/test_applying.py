import re

import pytest
from django.core.management import CommandError, call_command

from l2b import presets
from l2b.gateway import differences
from l2b.gateway.models import Route, Upstream
from l2b.models import Booking
from tests.l2b.sandbox.conftest import CLIENTS
from tests.support.api import Api, configure, l2b, l2b_headers, mount
from tests.support.upstream import Reply

FIRST_RELEASED = ("atlas", "rest")
CARRIERS = '[[carrier]]\ncode = "VJ"\n[[carrier]]\ncode = "5J"\n'


def apply(name, url="http://127.0.0.1:9000", *more):
    return l2b("apply", "--preset", name, "--upstream", url, "--identity", "header", *more)


def live_partner():
    configure(CLIENTS + CARRIERS)
    return Api.for_client("ACME")


def test_one_command_protects_an_atlas_style_api(upstream):
    apply("atlas", upstream.url)
    api = live_partner()
    api.search()
    verified = api.verify("5J-1")
    api.pay(api.order(verified.json()["sessionId"]).json()["orderNo"])
    assert l2b_headers(verified) == ("NORMAL", "unknown", "unknown", "unknown")
    assert (api.usage()["searches"]["used"], Booking.objects.get().carrier) == (1, "5J")
    assert [received.headers["X-L2B-Client"] for received in upstream.received] == ["ACME"] * 4


def test_one_command_protects_a_rest_api(upstream):
    apply("rest", upstream.url)
    api = live_partner()
    for step, status in (("pay", "paid"), ("cancel", "cancelled")):
        upstream.reply = Reply({"id": "B1", "carrier": "VJ", "status": status})
        api.post(f"/v1/bookings/B1/{step}", {}, headers={"Idempotency-Key": step})
    assert Booking.objects.filter(reference="B1", carrier="VJ", cancelled_at__isnull=False).exists()
    assert api.post("/v1/bookings/B1/ticket", {}).json()["code"] == "idempotency_key_required"


def test_presets_live_side_by_side_and_applying_one_again_changes_only_what_differs():
    configure(CARRIERS)
    assert "Dry run: 33 change(s)" in apply("atlas", "http://127.0.0.1:9000", "--dry-run")
    assert not Upstream.objects.exists()
    for name in FIRST_RELEASED:
        apply(name)
    assert (apply("atlas"), Route.objects.count()) == ("No changes.\n", 50)
    assert apply("rest", "http://127.0.0.1:9001").endswith(":9001\nMade 1 change(s).\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name a TOML file, or choose a --preset"),
        ("--preset atlas --upstream http://127.0.0.1:9000", "needs --upstream URL and --identity"),
        ("--preset atlas --upstream 127.0.0.1 --identity header", "Enter an http or https URL"),
        (
            "--preset atlas --upstream http://127.0.0.1 --identity none",
            "not one of header, forward, per_client",
        ),
        ("--preset rest --upstream http://127.0.0.1 --identity header --prune", "--prune needs a file"),
        ("l2b.toml --preset rest", "not both"),
        ("l2b.toml --identity header", "go with --preset"),
    ],
)
def test_a_wrong_command_says_what_is_wrong_and_changes_nothing(arguments, message):
    with pytest.raises(CommandError, match=message):
        l2b("apply", *arguments.split())
    assert not Route.objects.exists()


FOR_REUSE = re.compile(r": (reuse|price|departure|ignore_fields) |hotels/search: market ")
NO_CARRIERS = {"carrier": "", "response_carrier": ""}
RELEASED = {
    "/search.do": NO_CARRIERS,
    "/smartSearch.do": NO_CARRIERS | {"search_when": "!(body.requestId)"},
    "/v1/flights/search": NO_CARRIERS,
    "/v1/flights/search/{searchId}": NO_CARRIERS,
    "/getOffers.do": {"response_carrier": ""},
    "/pay.do": {"already_booked": "status == `404`", "unknown_outcome": ""},
    "/v1/flights/offers": {"response_carrier": ""},
}


@pytest.fixture
def as_first_released():
    configure(CARRIERS)
    for name in FIRST_RELEASED:
        apply(name)
    Route.objects.exclude(summary="").delete()  # the routes that came later
    Route.objects.filter(search=True).update(ignore_fields=[])
    for path, settings in RELEASED.items():
        Route.objects.filter(path=path).update(**settings)


def upgrade():
    call_command("migrate", "l2b_gateway", "0004", verbosity=0)
    call_command("migrate", verbosity=0)


def test_an_upgrade_gives_released_routes_the_presets_fixes(as_first_released, admin_client):
    upgrade()
    assert not Upstream.objects.filter(learns_carriers=True).exists()
    assert Route.objects.get(path="/order.do").order == "response.orderNo"
    for page in ("/admin/", "/admin/l2b_gateway/route/"):
        assert "from their preset" not in admin_client.get(page).text
    changed = {line for name in FIRST_RELEASED for line in apply(name).splitlines() if line[0] == "~"}
    assert [line for line in changed if not FOR_REUSE.search(line)] == []


def test_it_leaves_an_edited_route_alone_and_the_console_lists_that(as_first_released, admin_client):
    Route.objects.filter(path="/smartSearch.do").update(scope="tmc")
    upgrade()
    assert Route.objects.get(path="/smartSearch.do").search_when == "!(body.requestId)"
    assert "POST /smartSearch.do" in admin_client.get("/admin/").text
    listed, *_ = admin_client.get("/admin/l2b_gateway/route/").context["differences"]
    assert (listed.route.path, listed.setting, listed.stored) == (
        "/smartSearch.do",
        "search_when",
        "!(body.requestId)",
    )


def test_every_preset_fits_on_one_site_and_survives_an_export(tmp_path, admin_client):
    for name in presets.NAMES:
        mount(name, "http://127.0.0.1:9000")
        mount(name, "http://127.0.0.1:9001", "--prefix", f"{name}/")
    exported = tmp_path / "l2b.toml"
    exported.write_text(l2b("export"))
    assert l2b("apply", exported, "--prune") == "No changes.\n"
    assert admin_client.get("/admin/l2b_gateway/route/").context["differences"] == []
    searches = Route.objects.filter(search=True).exclude(search_when="`false`")
    assert all(each.single_use != bool(each.reuse == "observe" and each.price) for each in searches)
    Route.objects.filter(path="/search.do").update(price="routings")
    Route.objects.filter(path="/smartSearch.do").update(price="", reuse="off")
    assert [(each.route.path, each.setting) for each in differences.from_presets()] == [
        ("/search.do", "price")
    ]


def test_a_prefix_is_not_forwarded_and_comes_back_in_a_location(api, upstream):
    mount("atlas", f"{upstream.url}/base", "--prefix", "/acme/air")
    upstream.reply = Reply({"status": 0}, headers=[("Location", "/base/verify.do?a=1")])
    assert api.post("/%61cme/air/search.do?b=%2F", {})["Location"] == "/acme/air/verify.do?a=1"
    assert [each.path for each in upstream.received] == ["/base/search.do?b=%2F"]
    assert api.search().status_code == 404


def test_a_sandbox_key_finds_the_test_supplier_under_a_prefix(api, upstream):
    mount("atlas", upstream.url, "--prefix", "/acme")
    answer = Api.for_client("ACME", "sandbox").post("/acme/queryOrderDetails.do", {"orderNo": "none"})
    assert (answer.status_code, answer.json()["code"], upstream.received) == (200, "booking_not_found", [])


def test_a_route_that_another_upstream_has_is_refused(configured):
    with pytest.raises(CommandError, match=r"POST /\w+\.do: The upstream supplier has a route there"):
        apply("atlas")
    assert Upstream.objects.count() == 1


def test_a_login_needs_the_partner_s_credentials_to_pass():
    with pytest.raises(CommandError, match='A login needs identity = "forward"'):
        apply("amadeus")
