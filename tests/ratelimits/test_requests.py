import pytest
from django.contrib.auth.models import Permission
from django.core.exceptions import ValidationError
from django.urls import reverse

from ratelimits.core import config_cache
from ratelimits.models import Client, Plan
from ratelimits.models.requests import PartnerRequest
from tests.support.api import Api, set_limits

submit = PartnerRequest.objects.submit


def url(page, *args):
    return reverse(f"admin:l2b_ratelimits_partnerrequest_{page}", args=args)


@pytest.fixture
def go_live(configured):
    sandbox = Client.objects.create(code="NEW", name="Newcomer").accounts.get()
    return submit(sandbox, "go_live", message="<b>Ready</b>", by="dev@example.com")


@pytest.fixture
def raise_cap(api):
    return submit(api.account, "raise_cap", cap=900)


def test_approving_going_live_opens_a_live_account_on_the_chosen_plan(go_live, admin_client):
    assert "&lt;b&gt;Ready" in admin_client.get(url("change", go_live.pk)).text
    values = {"plan": Plan.objects.get(name="standard").pk, "answer": "Welcome", "next": "/admin/"}
    assert admin_client.post(url("approve", go_live.pk), values).url == "/admin/"
    assert Api.for_client("NEW").usage()["quota"]["limit"] == 500_000
    go_live.refresh_from_db()
    assert (go_live.status, go_live.answer, go_live.decided_by) == ("approved", "Welcome", "admin")
    with pytest.raises(ValidationError, match="already approved"):
        submit(go_live.account, "go_live")


def test_a_click_without_a_plan_leads_to_the_page_that_asks_for_one(go_live, admin_client):
    page = admin_client.post(url("approve", go_live.pk), follow=True)
    assert page.redirect_chain == [(url("change", go_live.pk), 302)]
    assert "Choose the plan on which NEW goes live." in page.text
    assert not Client.objects.get(code="NEW").live_approved


def test_a_client_that_has_a_live_plan_goes_live_in_a_click(go_live, admin_client):
    set_limits("NEW", plan="standard")
    admin_client.post(url("approve", go_live.pk))
    assert Api.for_client("NEW").offers().status_code == 200


@pytest.mark.parametrize(("values", "cap"), [({}, 900), ({"cap": 700}, 700)])
def test_approving_raises_that_accounts_cap_alone(api, raise_cap, admin_client, values, cap):
    admin_client.post(url("approve", raise_cap.pk), values)
    config_cache.poll()
    assert api.usage()["searches"]["cap"] == PartnerRequest.objects.get().granted_cap == cap
    assert Plan.objects.get(name="standard").searches_per_booking == 500


def test_approving_never_lowers_a_cap_that_rose_meanwhile(raise_cap):
    set_limits(searches_per_booking=2000)
    with pytest.raises(ValidationError, match="above the present one, 2000"):
        raise_cap.approve()


def test_a_declined_request_changes_nothing_and_may_be_made_again(api, raise_cap, admin_client):
    with pytest.raises(ValidationError, match="already open"):
        submit(api.account, "raise_cap", cap=1000)
    answered = admin_client.post(url("decline", raise_cap.pk), {"next": "//elsewhere.example/"})
    assert answered.url == url("changelist")
    with pytest.raises(ValidationError, match="already declined"):
        raise_cap.approve()
    config_cache.poll()
    assert api.usage()["searches"]["cap"] == 500
    assert submit(api.account, "raise_cap", cap=1000).status == "open"


@pytest.mark.parametrize("cap", [None, 500, 2**31])
def test_the_cap_asked_for_must_be_a_higher_one(api, cap):
    with pytest.raises(ValidationError):
        submit(api.account, "raise_cap", cap=cap)


def test_answering_needs_a_post_and_the_permission(raise_cap, admin_client, client, django_user_model):
    assert admin_client.get(url("approve", raise_cap.pk)).status_code == 405
    user = django_user_model.objects.create(username="support", is_staff=True)
    user.user_permissions.add(Permission.objects.get(codename="view_partnerrequest"))
    client.force_login(user)
    assert 'value="Approve"' not in client.get(url("change", raise_cap.pk)).text
    assert client.post(url("approve", raise_cap.pk)).status_code == 403
    assert PartnerRequest.objects.open().count() == 1
