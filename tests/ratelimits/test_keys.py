import re
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.test import Client
from django.utils import timezone

from ratelimits.mirrors import watcher
from ratelimits.models import ApiKey
from tests.support.api import Api, configure, l2b, set_limits, statuses
from tests.support.faults import postgres_stopped


def test_a_key_issued_a_moment_ago_works_and_only_its_hash_is_stored(api):
    printed = l2b("key", "acme", "--env", "live")
    assert re.fullmatch(r"dt_live_[0-9a-f]{12}_[0-9a-f]{48}\n", printed)
    assert Api(printed.strip()).offers().status_code == 200
    assert printed.strip()[-48:] not in str(list(ApiKey.objects.values()))


def test_the_key_chooses_the_environment(api):
    secret = l2b("key", "ACME", "--env", "sandbox").strip()
    assert secret.startswith("dt_sbx_")
    usage = Api(secret).usage()
    assert (usage["environment"], usage["quota"]["limit"]) == ("sandbox", 2000)


def test_a_key_may_come_in_the_atlas_header(api):
    response = Client().get("/v1/usage", headers={"x-atlas-client-secret": api.secret})
    assert response.json()["client"] == "ACME"


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer ", "Basic abc", "Bearer nope", "Bearer é"])
def test_a_missing_or_wrong_key_is_401_with_no_limit_headers(api, header):
    response = Client().post("/getOffers.do", headers={"Authorization": header})
    assert (response.status_code, response.json()["code"], response.json()["status"]) == (
        401,
        "invalid_api_key",
        900,
    )
    assert "RateLimit" not in response


def test_thousands_of_wrong_keys_cost_the_database_almost_nothing(api, redis, django_assert_max_num_queries):
    keys_before, http = redis.dbsize(), Client()
    with django_assert_max_num_queries(1):
        responses = [
            http.post("/getOffers.do", headers={"Authorization": f"Bearer {api.secret[:-4]}x{n}"})
            for n in range(2000)
        ]
    assert set(statuses(responses)) == {401}
    assert redis.dbsize() == keys_before
    assert api.usage()["quota"]["used"] == 0


def test_without_postgres_known_keys_work_and_others_get_503(api, private_servers):
    unseen = Api(l2b("key", "ACME", "--env", "live").strip())
    with postgres_stopped(private_servers):
        assert statuses([api.offers(), unseen.offers()]) == [200, 503]
    assert unseen.offers().status_code == 200


def test_a_key_stops_at_its_expiry(api, clock):
    ApiKey.objects.update(expires_at=timezone.now() + timedelta(seconds=60))
    watcher.poll()
    assert api.offers().status_code == 200
    clock.advance(60)
    assert "expired" in api.offers().json()["msg"]


def test_a_key_revoked_today_still_counts_toward_the_limit(api, clock):
    set_limits(max_keys=1)
    ApiKey.objects.revoke()
    with pytest.raises(CommandError, match="already has the 1 live keys"):
        l2b("key", "ACME", "--env", "live")
    clock.advance(86_400)
    assert l2b("key", "ACME", "--env", "live").startswith("dt_live_")


@pytest.mark.parametrize(
    ("setting", "code"),
    [
        ("suspended = true", "client_suspended"),
        ("live_approved = false", "live_not_approved"),
        ('live = { scopes = ["book"] }', "scope_denied"),
        ('live = { allowed_ips = ["203.0.113.0/24"] }', "ip_denied"),
    ],
)
def test_access_rules_refuse_with_403(api, upstream, setting, code):
    configure(f'[[client]]\ncode = "ACME"\n{setting}')
    response = api.offers()
    assert (response.status_code, response.json()["code"], response.json()["status"]) == (403, code, 902)
    assert upstream.received == []


def test_live_keys_wait_for_approval(configured):
    configure('[[client]]\ncode = "ACME"\nlive_approved = false')
    with pytest.raises(CommandError, match="not approved"):
        l2b("key", "ACME", "--env", "live")
