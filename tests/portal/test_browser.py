import pytest
from playwright.sync_api import expect

from ratelimits.core import config_cache
from tests.portal.people import PASSWORD
from tests.support.api import Api, configure, set_rule


@pytest.fixture
def portal(owner, live_url, page):
    """The live card, after logging in with the keyboard alone."""
    page.goto(f"{live_url}/portal/")
    expect(page.get_by_label("Email or username")).to_be_focused()
    page.keyboard.type("owner@acme.example")
    page.keyboard.press("Tab")
    page.keyboard.type(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Look-to-book")).to_be_visible()
    return page


def create_key(page):
    page.get_by_role("link", name="Keys", exact=True).click()
    page.get_by_role("link", name="Create key").click()
    page.get_by_label("Name").fill("Web shop")
    page.get_by_role("button", name="Create key").click()
    return Api(page.locator("#secret").inner_text())


def test_the_card_moves_by_itself_and_keeps_the_focus(api, portal):
    expect(portal.locator("#remaining")).to_have_text("700")
    portal.get_by_role("link", name="Ask for a higher cap").focus()
    api.search(), api.search()
    expect(portal.locator("#remaining")).to_have_text("698")
    api.pay()
    expect(portal.locator("#remaining")).to_have_text("1,198")
    expect(portal.locator("#bookings")).to_have_text("1")
    expect(portal.get_by_role("link", name="Ask for a higher cap")).to_be_focused()

    portal.context.set_offline(True)
    expect(portal.get_by_text("Out of date")).to_be_visible()
    portal.context.set_offline(False)
    portal.context.clear_cookies()
    expect(portal.get_by_role("heading", name="Log in")).to_be_visible()


def test_a_new_key_works_and_reloading_makes_no_second_one(api, portal):
    assert create_key(portal).search().status_code == 200
    portal.reload()
    expect(portal.get_by_role("row", name="Web shop")).to_contain_text("just now")
    assert api.account.keys.count() == 2


def test_a_new_channel_is_asked_only_for_what_its_kind_uses(owner, portal, live_url):
    portal.goto(live_url + owner.url("add_channel"))
    extras = "secret", "keyword", "language"
    for kind, asked in {"Webhook": ["secret"], "Email": ["language"], "DingTalk": [*extras]}.items():
        portal.get_by_label(kind, exact=True).check()
        assert [name for name in extras if portal.is_visible(f"#id_{name}")] == asked


def test_forcing_control_in_the_sandbox_gives_degraded_and_907(api, portal, upstream):
    sandbox_side = f'sandbox_url = "{upstream.url}"\nsandbox_headers = {{ X-Test = "1" }}'
    configure(f'[[upstream]]\nname = "supplier"\n{sandbox_side}')
    portal.get_by_role("link", name="Sandbox").click()
    sandbox = create_key(portal)
    assert sandbox.offers("VJ").json()["status"] == 0

    portal.get_by_role("link", name="Rehearsal").click()
    portal.get_by_role("link", name="Force a state").click()
    portal.get_by_label("Carrier").select_option("VJ")
    portal.get_by_label("Action").select_option("GET_OFFERS")
    portal.get_by_role("button", name="Force state").click()
    expect(portal.get_by_text("VJ GET_OFFERS is in CONTROL.")).to_be_visible()
    config_cache.poll()
    assert sandbox.offers("VJ").headers["x-l2b-state"] == "DEGRADED"
    assert sandbox.offers("VJ", adults=2).json()["status"] == 907
    assert api.offers("VJ", adults=2).json()["status"] == 0

    portal.get_by_role("button", name="End now").click()
    expect(portal.get_by_text("Nothing is forced")).to_be_visible()
    config_cache.poll()
    assert sandbox.offers("VJ", adults=2).json()["status"] == 0


def test_no_page_is_wider_than_a_phone(api, owner, clock, portal, live_url):
    set_rule(limit=1)
    api.verify(), api.verify(), api.pay("VJ-" + "long" * 40)
    api.verify(), api.verify()
    clock.evaluate(4)
    owner.post("add_channel", kind="email", target="long" * 15 + "@acme.example", language="en")
    portal.set_viewport_size({"width": 360, "height": 740})
    paths = portal.locator("nav a").evaluate_all("links => links.map(link => link.pathname)")
    paths.append(owner.url("channel", owner.client.channels.get().pk))
    for path in [*paths, owner.url("dimension", "VJ", "VERIFY"), owner.url("operation", "orderFlight")]:
        portal.goto(live_url + path)
        assert portal.evaluate("document.documentElement.scrollWidth") == 360, path
