import re

import pytest
from django.contrib.auth.models import Permission
from django.core.exceptions import ValidationError

from l2b.transfer import config
from ratelimits.models import Client
from tests.support.api import configure
from tests.support.receivers import SECRET, announce
from webhooks import channels
from webhooks.dispatcher import deliver_due
from webhooks.models import Channel, Delivery

CHANNELS, DELIVERIES = "/admin/l2b_webhooks/channel/", "/admin/l2b_webhooks/delivery/"


def test_applying_channels_twice_changes_nothing(hook):
    toml = f"""
        [[channel]]
        kind = "webhook"
        target = "{hook.url}/hook"
        language = "zh-hans"
        events = ["l2b.state_changed"]
        [[channel]]
        kind = "email"
        target = "ops@example.com"
    """
    assert len(list(configure(toml).differences())) == 2
    assert list(configure(toml).differences()) == []
    assert Channel.objects.listening().count() == 2


@pytest.mark.parametrize(
    ("setting", "problem"),
    [('events = ["state"]', "is not one of .*l2b.state_changed"), ('secret = "hunter2"', "24 to 64 bytes")],
)
def test_a_wrong_setting_is_named(hook, setting, problem):
    with pytest.raises(config.InvalidConfiguration, match=problem):
        configure(f'[[channel]]\nkind = "webhook"\ntarget = "{hook.url}"\n{setting}')


def test_a_partner_has_a_limited_number_of_different_channels(hook, settings):
    settings.L2B_MAX_CHANNELS = 2
    acme = Client.objects.create(code="ACME")
    channels.add_channel(acme, "live", "webhook", f"{hook.url}/1")
    with pytest.raises(ValidationError, match="already such a channel"):
        channels.add_channel(acme, "live", "webhook", f"{hook.url}/1")
    channels.add_channel(acme, "live", "webhook", f"{hook.url}/2")
    with pytest.raises(ValidationError, match="at most 2 channels"):
        channels.add_channel(acme, "live", "webhook", f"{hook.url}/3")


def test_ops_add_test_resend_and_remove_a_channel(hook, admin_client):
    form = {"environment": "live", "kind": "webhook", "target": f"{hook.url}/hook", "language": "en"}
    secret = re.search(r"whsec_[^<]+", admin_client.post(f"{CHANNELS}add/", form, follow=True).text)[0]
    assert "already such a channel" in admin_client.post(f"{CHANNELS}add/", form).text
    pk = Channel.objects.get().pk
    assert admin_client.post(f"{CHANNELS}{pk}/change/", {"language": "zh-hans"}).status_code == 302
    admin_client.post(CHANNELS, {"action": "send_test", "_selected_action": pk})
    deliver_due()
    delivery = Delivery.objects.get().pk
    admin_client.post(DELIVERIES, {"action": "resend", "_selected_action": delivery})
    deliver_due()
    first, second = hook.notices(secret=secret)
    assert (first["type"], second) == ("channel.test", first)
    assert admin_client.get(f"{DELIVERIES}{delivery}/change/").text.count("Delivered.") == 2
    assert "Test notice" in admin_client.get(f"{DELIVERIES}?channel__id__exact={pk}").text
    admin_client.post(f"{CHANNELS}{pk}/delete/", {"post": "yes"})
    assert not Channel.objects.exists()


def test_a_client_with_a_log_can_be_removed(hook, admin_client):
    channel = hook.channel("ACME")
    channels.send_test(channel)
    deliver_due()
    admin_client.post(f"/admin/l2b_ratelimits/client/{channel.client_id}/delete/", {"post": "yes"})
    assert not Delivery.objects.exists()


@pytest.mark.parametrize(
    "url", [r"http://127.0.0.1\t0k3n", r"http://127.0.0.1\@t0k3n", "http:127.0.0.1/t0k3n"]
)
def test_the_host_shown_is_the_host_sent_to(url):
    assert Channel(kind="webhook", target=url).shown_target == "127.0.0.1"


@pytest.mark.parametrize("may", ["view", "change"])
def test_the_admin_shows_no_credential(hook, client, django_user_model, may):
    channel = hook.channel(path="/t0k3n")
    announce()
    user = django_user_model.objects.create(username="staff", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=[f"{may}_channel", f"{may}_delivery"]))
    client.force_login(user)
    for path in (CHANNELS, f"{CHANNELS}{channel.pk}/change/", DELIVERIES):
        page = client.get(path)
        assert (page.status_code, "t0k3n" in page.text, SECRET in page.text) == (200, False, False)
