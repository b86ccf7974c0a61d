import pytest
from django.core.exceptions import ImproperlyConfigured

from ratelimits.core.addresses import client_address
from tests.support.api import set_limits

PROXY = "10.0.0.1"


@pytest.fixture
def status_from(api, settings):
    settings.L2B_TRUSTED_PROXIES = ["10.0.0.0/8"]
    set_limits(allowed_ips=["203.0.113.7", "2001:db8::/64", "::ffff:192.0.2.0/120"])

    def call(peer, forwarded=""):
        return api.http.get("/v1/usage", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded).status_code

    return call


def test_only_the_hop_that_a_trusted_proxy_added_is_believed(status_from):
    assert status_from(PROXY, "203.0.113.7, 198.51.100.9") == 403
    assert status_from(PROXY, "198.51.100.9, 203.0.113.7") == 200
    assert status_from(PROXY, "203.0.113.7, 10.0.0.2") == 200
    assert status_from(PROXY, "203.0.113.7, unknown") == 403
    assert status_from(PROXY) == 403
    assert status_from("198.51.100.9", "203.0.113.7") == 403


def test_no_proxy_is_trusted_by_default(status_from, settings):
    del settings.L2B_TRUSTED_PROXIES
    assert (status_from(PROXY, "203.0.113.7"), status_from("203.0.113.7", "198.51.100.9")) == (403, 200)


@pytest.mark.parametrize(
    "written", ["203.0.113.7:5123", "[2001:db8::1]:443", "::ffff:203.0.113.7", "2001:DB8::1", "192.0.2.9"]
)
def test_an_address_matches_however_it_is_written(status_from, written):
    assert (status_from(written), status_from(f"::ffff:{PROXY}", written)) == (200, 200)


@pytest.mark.parametrize("proxies", [["proxy.example"], "10.0.0.1"])
def test_a_wrong_proxy_setting_is_named(settings, proxies):
    settings.L2B_TRUSTED_PROXIES = proxies
    with pytest.raises(ImproperlyConfigured, match="L2B_TRUSTED_PROXIES"):
        client_address({"REMOTE_ADDR": PROXY})
