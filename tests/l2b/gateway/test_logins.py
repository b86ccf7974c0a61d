"""Keys in an API's own places, and tokens that stand for them."""

import base64

import pytest
from django.db import OperationalError, connection

from l2b.counting import unrecognised
from l2b.gate import logins as gate_logins
from l2b.transfer.config import InvalidConfiguration
from ratelimits.auth import logins
from ratelimits.auth.keyring import Keyring
from ratelimits.core import config_cache
from ratelimits.core.redis import request_redis
from ratelimits.issuing import rotate_key
from ratelimits.models import ApiKey
from ratelimits.models.logins import Login
from tests.support.api import Api, add_routes, configure
from tests.support.gateway import GatewayClient
from tests.support.upstream import Reply

LOGIN = {"path": "/login", "credential": "body.secret", "login": "token", "login_seconds": "lasts"}


@pytest.fixture
def log_in(api, upstream, monkeypatch):
    monkeypatch.setattr(logins, "known", logins.KnownLogins())
    add_routes(LOGIN, identity="forward")

    def post(secret=api.secret, token="the-token", **response):
        upstream.reply = Reply({"token": token, "lasts": 60} | response)
        return GatewayClient().post(
            "/login", f"id=1&secret={secret}", content_type="application/x-www-form-urlencoded"
        )

    return post


def whose(token="the-token"):
    return Api(token).usage().get("client")


@pytest.fixture
def other(api):
    configure('client = [{ code = "OTHER", live_approved = true, live = { plan = "standard" } }]')
    return Api.for_client("OTHER")


def test_a_key_may_be_a_basic_password_and_then_stays_behind(api, upstream):
    def search(credentials):
        headers = {"Authorization": f"Basic {credentials}"}
        return (
            GatewayClient()
            .post("/search.do", {}, content_type="application/json", headers=headers)
            .status_code
        )

    right, as_a_name = (
        base64.b64encode(text.encode()).decode() for text in (f"a:{api.secret}", f"{api.secret}:")
    )
    assert [search(each) for each in (right, as_a_name, "é!", "/w==")] == [200, 401, 401, 401]
    assert upstream.received[0].headers["Authorization"] is None


def test_a_token_stands_for_the_key_until_it_expires(api, clock, log_in):
    assert (whose(), log_in().json()["token"], whose()) == (None, "the-token", "ACME")
    assert Api("the-token").search().status_code == 200
    assert api.usage()["quota"]["used"] == 2
    clock.advance(60)
    assert whose() is None


def test_a_failed_login_gives_none(upstream, api, log_in):
    upstream.reply = Reply({"token": "the-token"}, 401)
    api.post("/login", {})
    assert (whose(), log_in("wrong").status_code, len(upstream.received)) == (None, 401, 1)


def test_it_survives_an_emptied_redis_and_a_new_worker(log_in, redis, monkeypatch):
    whose()
    log_in()
    redis.flushall()
    assert whose() == "ACME"
    monkeypatch.setattr(logins, "known", logins.KnownLogins())
    assert whose() == "ACME"


def test_it_is_stored_only_as_a_hash(log_in, redis):
    log_in()
    whose()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"SELECT count(*) FROM {table} row WHERE row::text LIKE '%the-token%'")
            assert cursor.fetchone() == (0,)
    assert not any(b"the-token" in name + redis.dump(name) for name in redis.scan_iter())


@pytest.mark.parametrize("end", [lambda key: ApiKey.objects.filter(pk=key.pk).revoke(), rotate_key])
def test_it_dies_with_the_key(api, log_in, end):
    log_in()
    assert whose() == "ACME"
    end(api.key)
    config_cache.poll()
    assert whose() is None


def test_it_never_passes_to_another_account_while_it_lasts(clock, log_in, other):
    log_in()
    refused = log_in(other.secret)
    assert (refused.status_code, "the-token" in refused.text, whose()) == (403, False, "ACME")
    assert log_in().status_code == 200
    clock.advance(60)
    assert (log_in(other.secret).status_code, whose()) == (200, "OTHER")


def test_a_body_with_two_accounts_keys_is_refused(api, upstream, log_in, other):
    assert (log_in(f"{api.secret}&secret={other.secret}").status_code, upstream.received) == (401, [])


def test_one_that_cannot_be_stored_is_not_handed_over(log_in, monkeypatch):
    def fail(step):
        raise OperationalError

    monkeypatch.setattr(gate_logins, "promptly", fail)
    assert log_in().json()["code"] == "service_unavailable"


def test_a_key_keeps_only_its_latest(log_in, monkeypatch):
    monkeypatch.setattr(logins, "MOST_PER_KEY", 2)
    for token in "abc":
        log_in(token=token)
    monkeypatch.setattr(logins, "known", logins.KnownLogins())
    assert (Login.objects.count(), list(map(whose, "abc"))) == (2, [None, "ACME", "ACME"])


@pytest.mark.parametrize(
    "route",
    [LOGIN, {"path": "/a", "credential": "body.key"}, {"path": "/a", "credential": "query.key"}],
    ids=str,
)
def test_these_need_the_partner_s_credentials_to_pass(configured, route):
    with pytest.raises(InvalidConfiguration, match='needs identity = "forward"'):
        add_routes(route)
    add_routes(route, identity="forward")
    with pytest.raises(InvalidConfiguration, match='needs identity = "forward"'):
        add_routes(identity="per_client")


def test_a_new_token_works_at_once_on_any_worker_while_redis_is_down(log_in, monkeypatch):
    log_in(token="first")
    monkeypatch.setattr(request_redis, "is_down", True)
    monkeypatch.setattr(Keyring, "blind_mark", staticmethod(lambda: 1))
    for token in "ab":
        with monkeypatch.context() as another_worker:
            another_worker.setattr(logins, "known", logins.KnownLogins())
            log_in(token=token)
        assert Api(token).search().status_code == 200


def test_a_key_in_a_mistyped_path_is_not_shown_to_ops(api):
    api.post(f"/k/{api.secret}/serch", {})
    unrecognised.unlisted_paths.flush()
    assert list(unrecognised.unlisted_paths.latest()) == ["POST /k/{key}/serch"]
