import re

from django.contrib.auth.models import Permission
from django.urls import reverse

from ratelimits.models import ApiKey
from tests.support.api import Api, set_limits, statuses
from tests.support.signing import SigningApi


def url(page, *args):
    return reverse(f"admin:l2b_ratelimits_apikey_{page}", args=args)


def secret_on(page):
    assert "no-store" in page["Cache-Control"]
    return re.search(r"dt_live_\w+", page.text)[0]


def test_a_signing_key_is_shown_once_and_signs(api, admin_client):
    secret = secret_on(admin_client.post(url("add"), {"account": api.account.pk, "signing": "on"}))
    assert SigningApi(secret).offers().status_code == 200
    key = ApiKey.objects.get(signing=True)
    assert secret not in admin_client.get(url("change", key.pk)).text
    admin_client.post(url("change", key.pk), {"name": "Renamed"})
    assert ApiKey.objects.values_list("signing", "signing_secret").get(name="Renamed") == (True, secret)


def test_the_form_says_why_a_key_cannot_be_issued(api, admin_client):
    set_limits(max_keys=1)
    values = {"account": api.account.pk, "expires_at_0": "2020-01-01", "expires_at_1": "00:00"}
    page = admin_client.post(url("add"), values).text
    assert "already has the 1 live keys" in page
    assert "already passed" in page


def test_ops_rotate_a_key_with_an_overlap(api, clock, admin_client):
    assert url("rotate", api.key.pk) in admin_client.get(url("change", api.key.pk)).text
    assert "Overlap in hours" in admin_client.get(url("rotate", api.key.pk)).text
    new = Api(secret_on(admin_client.post(url("rotate", api.key.pk), {"overlap_hours": 2})))
    assert statuses([new.offers(), api.offers()]) == [200, 200]
    assert "Rotating" in admin_client.get(url("changelist")).text
    clock.advance(7200)
    assert statuses([new.offers(), api.offers()]) == [200, 401]


def test_a_viewer_cannot_rotate(api, client, django_user_model):
    user = django_user_model.objects.create(username="support", is_staff=True)
    user.user_permissions.add(Permission.objects.get(codename="view_apikey"))
    client.force_login(user)
    assert client.post(url("rotate", api.key.pk), {"overlap_hours": 0}).status_code == 403


def test_the_list_shows_when_a_key_was_last_used(api, clock, admin_client):
    clock.advance(7 * 60)
    api.offers()
    clock.evaluate()
    assert '"field-last_used">March 10, 2027, 12:07 p.m.' in admin_client.get(url("changelist")).text
