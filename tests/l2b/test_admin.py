import re

import pytest
from django.contrib import admin
from django.contrib.auth.models import Permission
from django.urls import reverse

from l2b.gateway.models import Upstream
from l2b.models import Booking, BookingAttempt, Rule
from tests.support.api import Api, configure, set_rule
from tests.support.upstream import HANG_UP


def url(model, page, *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}", args=args)


def form_values(response):
    form = response.context["adminform"].form
    return {field.name: field.value() for field in form if field.value() is not None}


def test_every_page_opens(api, clock, admin_client):
    api.verify()
    api.pay()
    clock.evaluate()
    for model in admin.site._registry:
        assert admin_client.get(url(model, "changelist"), {"q": "VJ"}).status_code == 200, model
        assert admin_client.get(url(model, "add")).status_code in (200, 403), model
        if row := model._default_manager.first():
            assert admin_client.get(url(model, "change", row.pk)).status_code == 200, model


def test_an_account_cannot_be_deleted_apart_from_its_client(api, admin_client):
    assert (
        admin_client.post(url(type(api.account), "delete", api.account.pk), {"post": "yes"}).status_code
        == 403
    )


def test_a_key_made_in_the_admin_is_shown_once_and_works(api, admin_client):
    page = admin_client.post(url(type(api.key), "add"), {"account": api.account.pk})
    secret = re.search(r"dt_live_\w+", page.text)[0]
    assert Api(secret).offers().status_code == 200
    assert secret not in admin_client.get(url(type(api.key), "changelist")).text


def test_saving_a_rule_says_that_control_will_stop(api, clock, admin_client):
    set_rule(limit=0.5)
    api.verify()
    clock.evaluate(4)
    page = url(Rule, "change", Rule.objects.get(action="VERIFY").pk)
    saved = admin_client.post(page, form_values(admin_client.get(page)) | {"mode": "observe"}, follow=True)
    assert "Control stops within 2 seconds for 1 dimension(s)." in saved.text


@pytest.mark.parametrize("may_change", [True, False])
def test_upstream_headers_are_never_shown(configured, client, django_user_model, may_change):
    configure('[[upstream]]\nname = "supplier"\nlive_headers = { a = "s3cr3t" }')
    user = django_user_model.objects.create(username="ops", is_staff=True, is_superuser=may_change)
    user.user_permissions.add(Permission.objects.get(codename="view_upstream"))
    client.force_login(user)
    page = client.get(url(Upstream, "change", Upstream.objects.get().pk))
    assert page.status_code == 200
    assert "s3cr3t" not in page.text


def test_saving_an_upstream_keeps_its_hidden_headers(configured, admin_client):
    configure('[[upstream]]\nname = "supplier"\nlive_headers = { a = "s3cr3t" }')
    page = url(Upstream, "change", Upstream.objects.get().pk)
    values = form_values(admin_client.get(page)) | {"live_headers": "", "timeout_seconds": 9}
    assert admin_client.post(page, values).status_code == 302
    assert Upstream.objects.values_list("live_headers", "timeout_seconds").get() == ({"a": "s3cr3t"}, 9)


def test_ops_settle_an_unknown_payment_and_can_void_it(api, upstream, clock, admin_client):
    upstream.reply = HANG_UP
    api.pay()
    clock.advance(200)
    for model, action, counted in ((BookingAttempt, "mark_paid", 1), (Booking, "void", 0)):
        admin_client.post(
            url(model, "changelist"), {"action": action, "_selected_action": model.objects.get().pk}
        )
        assert api.usage()["searches"]["bookings"] == counted
