import pytest
from django.contrib.auth.models import Permission

from l2b.admin import pages
from l2b.models import Carrier
from l2b.models.carriers import CarrierRatio
from l2b.models.contracts import AirlineCount
from tests.l2b.console.test_pages import url, words
from tests.l2b.test_admin import form_values


@pytest.fixture
def carrier(past, clock):
    """A partner has booked well for four days, and a robot has joined it today."""
    carrier = past.contract(limit=100, period="month", price=0.01, currency="EUR")
    past.days(past.account("GOOD"), range(4), 500, orders=10)
    past.days(past.account("ROBOT"), [0], 6000)
    clock.evaluate()
    return carrier


def test_the_first_page_says_how_an_airline_stands_and_because_of_whom(carrier, admin_client):
    page = words(admin_client.get("/admin/"))
    for expected in (
        "Of 1 contract, 1 is over the limit",
        "Calendar month, observe 200.0% 200 per order, limit 100",
        "+150 points in 3 days",
        "at the month's end 40.00 EUR ROBOT 75.0% 0.0% GOOD 25.0% 100.0%",
    ):
        assert expected in page
    assert page.index("Airline contracts") < page.index("In CONTROL")


def test_the_worst_airlines_come_first_and_the_rest_are_counted(past, api, clock, admin_client):
    for code, looks in {"A1": 10, "A2": 101, "A3": 300, "A4": 0, "A5": 1, "A6": 99}.items():
        past.contract(code, limit=100, period="month")
        past.days(api.account, [5], looks, carrier=code)
    clock.evaluate()
    page = admin_client.get("/admin/")
    shown = [ratio.carrier.code for ratio, _ in page.context["overview"].airlines]
    assert shown == ["A3", "A2", "A6", "A1", "A5"]
    assert "Of 6 contracts, 2 are over the limit and 1 is heading over it" in words(page)


def test_each_airlines_partners_are_of_its_own_period_and_actions(past, api, clock, admin_client):
    past.contract("VJ", limit=10, days=1, actions=["SEARCH"])
    past.contract("5J", limit=10, days=3)
    for code in ("VJ", "5J"):
        past.days(api.account, range(5), 100, orders=1, carrier=code)
        past.calls(api.account, 7, code)
    clock.evaluate()
    shown = admin_client.get("/admin/").context["overview"].airlines
    for ratio, outlook in shown:
        assert (outlook.standing, outlook.forecast) == (ratio.standing, ratio.forecast)
    parts = {ratio.carrier.code: outlook.parts for ratio, outlook in shown}
    assert parts == {"VJ": [("ACME", 100, 1, 0)], "5J": [("ACME", 307, 3, 0)]}


def test_the_carriers_page_follows_an_episode_from_warning_to_end(carrier, past, clock, admin_client):
    def after_an_evaluation():
        clock.evaluate()
        return words(admin_client.get(url("carrierratio_change", carrier.pk)))

    past.contract(mode="enforce", period="rolling")
    assert "ROBOT WARNED" in after_an_evaluation()
    page = after_an_evaluation()
    assert "ROBOT SHED" in page
    assert "Shedding cannot hold VJ" in page
    assert "1 shed, 0 warned BEYOND CONTROL" in words(admin_client.get("/admin/"))
    past.contract(mode="observe")
    assert "ROBOT ended" in after_an_evaluation()
    assert "ROBOT" in admin_client.get(url("episode_changelist"), {"carrier__id__exact": carrier.pk}).text


def test_every_partner_is_on_some_page(carrier, admin_client, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_ROWS", 1)
    for page, client in (("1", "ROBOT"), ("2", "GOOD"), ("99", "GOOD"), ("x", "ROBOT")):
        shown = admin_client.get(url("carrierratio_change", carrier.pk), {"page": page}).context["shares"]
        assert [share.client for share in shown] == [client]


class TestTheAirlinesOwnFigures:
    @pytest.fixture
    def enter(self, carrier, admin_client):
        return lambda **form: admin_client.post(
            url("airlinecount_add"), {"carrier": carrier.pk} | form, follow=True
        )

    def test_they_count_at_once_everywhere_and_twice_is_as_once(self, enter, admin_client):
        for _ in range(2):
            page = words(enter(looks=9000, orders=36))
            assert "9,000 looks (+1,000 on L2B's count) and 36 orders (\N{MINUS SIGN}4)" in page
            assert "Contract used 250%" in page
        for address in ("/admin/", url("carrierratio_changelist")):
            assert "250.0%" in words(admin_client.get(address))

    def test_a_mistake_is_mended_by_entering_them_again_and_never_by_editing(self, enter, admin_client):
        enter(looks=90_000)
        for page in ("change", "delete"):
            address = url(f"airlinecount_{page}", AirlineCount.objects.get().pk)
            assert admin_client.post(address, {"looks": 1, "post": "yes"}).status_code == 403
        assert "Looks 9,000" in words(enter(looks=9000))

    @pytest.mark.parametrize(
        "mistake", [{"looks": ""}, {"looks": -1}, {"looks": 2**63 - 1}, {"orders": 2**31 - 1}, {"carrier": 0}]
    )
    def test_impossible_ones_are_refused(self, enter, mistake):
        assert enter(**{"looks": 1} | mistake).context["adminform"].form.errors.keys() == mistake.keys()
        assert not AirlineCount.objects.exists()


class TestTheCarriersForm:
    @pytest.fixture
    def send(self, carrier, admin_client):
        def send(page, **changes):
            values = form_values(admin_client.get(url("carrier_change", carrier.pk)))
            return admin_client.post(url(f"carrier_{page}", carrier.pk), values | changes)

        return send

    def test_new_terms_count_at_once(self, send, carrier):
        assert send("change", contract_period="rolling", contract_days=1).status_code == 302
        assert CarrierRatio.objects.get(carrier=carrier).standing.looks == 6500

    def test_actions_are_ticked_and_unticked(self, send):
        for actions in (["SEARCH", "VERIFY"], []):
            send("change", contract_actions=actions)
            assert Carrier.objects.get(code="VJ").contract_actions == actions

    @pytest.mark.parametrize("page", ["change", "try"])
    @pytest.mark.parametrize(
        ("mistake", "problem"),
        [
            ({"contract_limit": ""}, "nothing to enforce"),
            ({"contract_actions": ["VERIFY"]}, "enforce needs SEARCH"),
            ({"contract_actions": ["SAERCH"]}, "Select a valid choice"),
            ({"contract_days": 0}, "greater than or equal to 1"),
        ],
    )
    def test_a_mistake_is_named(self, send, page, mistake, problem):
        assert problem in send(page, contract_mode="enforce", days=7, **mistake).text

    def test_trying_it_needs_the_right_to_change_it(self, carrier, client, django_user_model):
        user = django_user_model.objects.create(username="support", is_staff=True)
        user.user_permissions.set(Permission.objects.filter(codename__startswith="view_"))
        client.force_login(user)
        assert "Try this contract" not in words(client.get(url("carrier_change", carrier.pk)))
        assert client.post(url("carrier_try", carrier.pk)).status_code == 403
