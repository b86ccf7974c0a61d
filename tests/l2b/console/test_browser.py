# ruff: noqa: F811
import pytest
from playwright.sync_api import expect

from l2b.models import Rule
from ratelimits.core import config_cache
from tests.support.browser import browser, live_url, page  # noqa: F401


@pytest.fixture
def console(page, live_url, admin_client):
    page.context.add_cookies(
        [{"name": "sessionid", "value": admin_client.session.session_key, "url": live_url}]
    )
    page.goto(f"{live_url}/admin/")
    return page


def test_ops_try_a_rule_save_it_see_it_obeyed_and_switch_control_off(api, clock, console, live_url):
    def state():
        config_cache.poll()
        return api.offers(page=len(states))["x-l2b-state"]

    states = []
    for _ in range(10):
        api.offers()
    clock.evaluate(5)

    console.goto(f"{live_url}/admin/l2b/rule/add/")
    console.select_option("#id_action", "GET_OFFERS")
    console.select_option("#id_mode", "enforce")
    console.fill("#id_base_orders", "1")
    trial = console.locator("#l2b-trial")
    for limit, outcome in (
        ("", "Limit: This field is required"),
        ("50", "Nobody would"),
        ("2", "Dimensions controlled 1"),
    ):
        console.fill("#id_limit", limit)
        console.get_by_role("button", name="Try this rule").click()
        expect(trial).to_contain_text(outcome)
    expect(trial.get_by_role("link", name="ACME")).to_be_visible()
    assert not Rule.objects.filter(action="GET_OFFERS").exists()
    states.append(state())

    console.get_by_role("button", name="Save", exact=True).click()
    expect(console.locator(".messagelist")).to_contain_text("was added successfully")
    for evaluations in (1, 3):
        clock.evaluate(evaluations)
        states.append(state())

    console.goto(f"{live_url}/admin/")
    console.get_by_role("link", name="Switch all control off").click()
    expect(console.locator("#id_carrier")).to_be_hidden()
    console.fill("#id_reason", "The payment provider is down")
    console.get_by_role("button", name="Put into force").click()
    expect(console.locator(".messagelist")).to_contain_text("Nothing is blocked for anyone")
    states.append(state())

    console.goto(f"{live_url}/admin/")
    console.get_by_role("button", name="Switch control on").click()
    expect(console.locator(".l2b-banner")).to_have_count(0)
    for evaluations in (0, 3):
        clock.evaluate(evaluations)
        states.append(state())
    assert states == ["NORMAL", "WARNING", "REJECTED", "WARNING", "WARNING", "REJECTED"]


def test_ops_enter_an_airlines_figures_try_its_contract_and_enforce_it(past, clock, console, live_url):
    past.contract(limit=100, days=7)
    past.days(past.account("GOOD"), range(7), 500, orders=10)
    past.days(past.account("ROBOT"), range(2), 6000)
    clock.evaluate()

    console.goto(f"{live_url}/admin/")
    console.get_by_role("link", name="VJ VietJet Air").click()
    console.get_by_role("link", name="Enter the airline's figures").click()
    console.fill("#id_looks", "16100")
    console.get_by_role("button", name="Save", exact=True).click()
    expect(console.locator("#content")).to_contain_text("Contract used 230%")

    console.get_by_role("link", name="Edit or try the contract").click()
    console.get_by_role("button", name="Try this contract").click()
    expect(console.locator("#l2b-trial")).to_contain_text("Clients shed 1")
    console.select_option("#id_contract_mode", "enforce")
    console.get_by_role("button", name="Save", exact=True).click()
    expect(console.locator(".messagelist")).to_contain_text("was changed successfully")
    clock.evaluate(2)
    console.goto(f"{live_url}/admin/")
    expect(console.locator(".l2b-airlines")).to_contain_text("ROBOT SHED")
