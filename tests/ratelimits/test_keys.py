import re
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.core.management import CommandError
from django.utils import timezone

from ratelimits.core import config_cache
from ratelimits.issuing import KeysNotImported, import_keys, issue_key, rotate_key
from ratelimits.models import Account, ApiKey
from tests.support.api import Api, configure, l2b, set_limits, statuses
from tests.support.faults import postgres_stopped
from tests.support.gateway import GatewayClient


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
    response = GatewayClient().get("/v1/usage", headers={"x-atlas-client-secret": api.secret})
    assert response.json()["client"] == "ACME"


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer ", "Basic abc", "Bearer nope", "Bearer é"])
def test_a_missing_or_wrong_key_is_401_with_no_limit_headers(api, header):
    response = GatewayClient().post("/getOffers.do", headers={"Authorization": header})
    assert (response.status_code, response.json()["code"], response.json()["status"]) == (
        401,
        "invalid_api_key",
        900,
    )
    assert "RateLimit" not in response


def test_thousands_of_wrong_keys_cost_the_database_almost_nothing(api, redis, django_assert_max_num_queries):
    keys_before, http = redis.dbsize(), GatewayClient()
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
    config_cache.poll()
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


@pytest.mark.parametrize("own", ["Bearer their.own.jwt", "Basic dXNlcjpwYXNz"])
def test_an_unrelated_authorization_header_does_not_hide_the_atlas_one(api, own, django_assert_num_queries):
    headers = {"Authorization": own, "x-atlas-client-secret": api.secret}
    with django_assert_num_queries(0):
        assert (
            GatewayClient().post("/getOffers.do", {}, "application/json", headers=headers).status_code == 200
        )


def test_scopes_and_ip_rules_are_kept_per_environment(api):
    sandbox = Api.for_client("ACME", "sandbox")
    set_limits(environment="sandbox", allowed_ips=["203.0.113.7"], scopes=["book"])
    set_limits(scopes=["shop"])
    assert [api.search().status_code, api.pay().status_code] == [200, 403]
    assert sandbox.usage()["code"] == "ip_denied"


def test_a_key_is_not_issued_already_expired(api):
    with pytest.raises(ValidationError, match="already passed"):
        issue_key(api.account, expires_at=timezone.now())


def test_both_secrets_share_the_counters_during_an_overlap(api, clock):
    set_limits(max_keys=1, daily_quota=4)
    api.offers()
    new = Api(rotate_key(api.key, timedelta(minutes=10)).secret)
    assert statuses([new.offers(), api.offers()]) == [200, 200]
    clock.advance(600)
    assert statuses([api.offers(), new.offers(), new.offers()]) == [401, 200, 429]


def test_rotating_again_or_without_overlap_ends_the_earlier_secrets(api):
    second = Api(rotate_key(api.key, timedelta(days=1)).secret)
    third = Api(rotate_key(api.key).secret)
    assert statuses([third.offers(), second.offers(), api.offers()]) == [200, 401, 401]


def test_an_overlap_outlives_neither_expiry_nor_revocation(api, clock):
    ApiKey.objects.update(expires_at=timezone.now() + timedelta(seconds=60))
    other = Api.for_client("ACME")
    for key in (api.key, other.key):
        rotate_key(key, timedelta(days=1))
    ApiKey.objects.filter(pk=other.key.pk).revoke()
    config_cache.poll()
    clock.advance(60)
    assert statuses([api.offers(), other.offers()]) == [401, 401]
    for key in (api.key, other.key):
        with pytest.raises(ValidationError, match="revoked or has expired"):
            rotate_key(key)


@pytest.mark.parametrize("days", [-1, 31])
def test_an_overlap_is_at_most_thirty_days(api, days):
    with pytest.raises(ValidationError, match="between 0 and 30 days"):
        rotate_key(api.key, timedelta(days=days))


@pytest.mark.parametrize("secret", ["a1b2", "c2VjcmV0+/==", "two words", "dt_sbx_looks_other", "x" * 4096])
def test_an_imported_secret_works_whatever_its_format(api, secret):
    assert len(import_keys([(api.account, f" {secret}\n"), (api.account, secret)])) == 1
    assert Api(secret).usage()["environment"] == "live"
    assert GatewayClient().get("/v1/usage", headers={"x-atlas-client-secret": secret}).status_code == 200
    assert import_keys([(api.account, secret)]) == []


def test_an_import_names_each_problem_and_keeps_nothing(api):
    live, sandbox = api.account, Account.objects.get(environment="sandbox")
    signing = issue_key(sandbox, signing=True).secret
    rotate_key(api.key)
    secrets = ["one", "", "sécret", api.secret, "two", "three"]
    with pytest.raises(KeysNotImported) as refused:
        import_keys([*((live, secret) for secret in secrets), (sandbox, "one"), (sandbox, signing)])
    causes = {1: "ASCII", 2: "ASCII", 3: "replaced", 5: "3 live keys", 6: "also belongs", 7: "signing"}
    assert refused.value.problems.keys() == causes.keys()
    assert all(cause in refused.value.problems[position] for position, cause in causes.items())
    assert ApiKey.objects.count() == 2


def test_an_import_takes_a_fixed_number_of_queries(api, django_assert_max_num_queries):
    set_limits(max_keys=1000)
    account = Account.objects.get(environment="live")
    with django_assert_max_num_queries(8):
        assert len(import_keys((account, f"secret-{n}") for n in range(500))) == 500
