import time
import uuid
from datetime import timedelta
from urllib.parse import unquote

import pytest
from django.db import connection
from django.db.backends.utils import CursorWrapper
from django.test import RequestFactory
from hypothesis import given
from hypothesis import strategies as st

from ratelimits.auth import nonces
from ratelimits.auth.signatures import SignedRequest
from ratelimits.core import config_cache
from ratelimits.core.redis.nodes import Link
from ratelimits.issuing import rotate_key
from ratelimits.limits import meters
from ratelimits.models import ApiKey
from tests.support.api import Api, configure, l2b, set_limits, statuses
from tests.support.faults import redis_paused
from tests.support.gateway import GatewayClient
from tests.support.signing import SigningApi, signature_headers
from tests.support.spying import count_calls


@pytest.fixture
def signer(configured, clock):
    config_cache.poll()
    return SigningApi(l2b("key", "ACME", "--env", "live", "--signing").strip())


@pytest.fixture
def another_worker(monkeypatch):
    return lambda: monkeypatch.setattr(nonces, "recent", nonces.RecentNonces(10))


def refusal(response):
    return response.status_code, response.json()["code"]


def test_a_signed_call_reaches_the_upstream_with_its_body(signer, upstream):
    assert signer.offers(note="é").status_code == 200
    assert b'"note": "\\u00e9"' in upstream.received[0].body
    assert signer.usage()["quota"]["used"] == 1


def test_a_signed_call_takes_one_round_trip_and_no_sql(signer, monkeypatch):
    config_cache.poll()
    trips, statements = (
        count_calls(monkeypatch, Link, "converse"),
        count_calls(monkeypatch, CursorWrapper, "execute"),
    )
    assert signer.offers().status_code == 200
    assert (len(trips), statements) == (1, [])


def test_a_signing_key_is_stored_encrypted(signer):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT key::text FROM {ApiKey._meta.db_table} key")
        assert signer.secret[-48:] not in cursor.fetchone()[0]


@pytest.mark.parametrize("header", ["Authorization", "x-atlas-client-secret"])
def test_a_signing_key_is_never_a_bearer_key(signer, header):
    value = f"Bearer {signer.secret}" if header == "Authorization" else signer.secret
    response = GatewayClient().get("/v1/usage", headers={header: value})
    assert refusal(response) == (401, "invalid_api_key")
    assert "signing key" in response.json()["msg"]


def test_a_bearer_key_cannot_sign(api):
    assert refusal(SigningApi(api.secret).offers()) == (401, "invalid_api_key")


def test_a_signed_call_may_carry_an_unrelated_authorization_header(signer):
    headers = signature_headers(signer.secret, "GET", "/v1/usage") | {"Authorization": "Bearer their-own"}
    assert GatewayClient().get("/v1/usage", headers=headers).status_code == 200


@pytest.mark.parametrize(
    "signed",
    [
        ("PUT", "/getOffers.do?a=1", b"{}"),
        ("POST", "/verify.do?a=1", b"{}"),
        ("POST", "/getOffers.do?a=2", b"{}"),
        ("POST", "/getOffers.do", b"{}"),
        ("POST", "/getOffers.do?a=1", b"{ }"),
    ],
)
def test_a_signature_of_another_request_is_refused_and_spends_nothing(signer, upstream, signed):
    nonce = uuid.uuid4().hex
    headers = signature_headers(signer.secret, *signed, nonce=nonce)
    response = GatewayClient().post("/getOffers.do?a=1", b"{}", "application/json", headers=headers)
    assert refusal(response) == (401, "invalid_signature")
    assert "\nPOST\n/getOffers.do?a=1\n" in response.json()["msg"]
    assert upstream.received == []
    assert SigningApi(signer.secret, nonce=nonce).usage()["quota"]["used"] == 0


@pytest.mark.parametrize("name", ["X-Key-Id", "X-Timestamp", "X-Nonce", "X-Signature"])
@pytest.mark.parametrize("value", [None, "", "é", "9" * 5000], ids=["absent", "empty", "accent", "long"])
def test_a_malformed_header_is_named(signer, name, value):
    headers = signature_headers(signer.secret, "GET", "/v1/usage") | {name: value}
    response = GatewayClient().get("/v1/usage", headers={k: v for k, v in headers.items() if v is not None})
    assert refusal(response) == (401, "invalid_signature")
    assert f"needs {name}" in response.json()["msg"]


def test_a_timestamp_may_be_300_seconds_out_either_way(signer):
    signers = [SigningApi(signer.secret, timestamp=int(time.time()) + by) for by in (-301, -300, 300, 301)]
    assert statuses(each.offers() for each in signers) == [401, 200, 200, 401]


@pytest.mark.parametrize("call", ["search", "offers", "pay", "usage"])
def test_a_replay_is_refused_by_every_worker_and_spends_nothing(signer, upstream, another_worker, call):
    partner = SigningApi(signer.secret, nonce=uuid.uuid4().hex)
    send = getattr(partner, call) if call != "usage" else lambda: partner.request("GET", "/v1/usage")
    assert send().status_code == 200
    before = signer.usage(), len(upstream.received)
    assert refusal(send()) == (401, "invalid_signature")
    another_worker()
    assert "used before" in send().json()["msg"]
    assert (signer.usage(), len(upstream.received)) == before


def test_a_nonce_is_remembered_for_as_long_as_its_timestamp_holds(signer, redis):
    SigningApi(signer.secret, timestamp=int(time.time()) + 300).offers()
    (nonce,) = redis.keys("*nonce*")
    assert 600 < redis.ttl(nonce) < 700


def test_a_storm_of_refused_calls_neither_fills_redis_nor_exposes_a_payment(
    signer, redis, monkeypatch, another_worker
):
    monkeypatch.setattr(meters, "MAX_UNPAID_NONCES", 3)
    set_limits(burst=2)
    assert statuses(signer.offers() for _ in range(12)) == [200] * 2 + [429] * 10
    kept = redis.keys("*nonce*")
    assert len(kept) == 2 + 3 + 1  # the last counts the others
    assert all(redis.ttl(key) > 0 for key in kept)
    payer = SigningApi(signer.secret, nonce=uuid.uuid4().hex)
    assert payer.pay().status_code == 200
    another_worker()
    assert payer.pay().status_code == 401


def test_a_search_that_recounts_bookings_is_not_its_own_replay(signer):
    set_limits(free_searches_per_day=1, search_window_days=1, searches_per_booking=1)
    assert statuses([signer.search(), signer.pay(), signer.search(), signer.search()]) == [200, 200, 200, 429]


def test_without_redis_signatures_verify_and_a_worker_still_knows_its_nonces(signer, private_servers):
    before, during = (SigningApi(signer.secret, nonce=uuid.uuid4().hex) for _ in range(2))
    assert before.offers().status_code == 200
    with redis_paused(private_servers):
        calls = [during.offers(), during.offers(), before.offers(), SigningApi(signer.secret + "0").offers()]
    assert statuses(calls) == [200, 401, 401, 401]


def test_a_worker_remembers_a_bounded_number_of_nonces():
    recent = nonces.RecentNonces(2)
    assert [recent.spend(nonce, now=0, until=9) for nonce in "abbcba"] == [1, 1, 0, 1, 0, 1]


def test_a_rotated_signing_key_signs_at_once_and_the_old_one_until_the_overlap_ends(signer, clock):
    signer.offers()
    new = SigningApi(rotate_key(ApiKey.objects.get(), timedelta(hours=1)).secret)
    assert statuses([new.offers(), signer.offers()]) == [200, 200]
    assert Api(signer.secret).offers().status_code == 401
    clock.advance(3600)
    assert statuses([new.offers(), signer.offers()]) == [200, 401]
    assert new.usage()["quota"]["used"] == 4


def test_access_rules_and_revocation_apply_to_signed_calls(signer):
    configure('[[client]]\ncode = "ACME"\nlive = { allowed_ips = ["203.0.113.7"] }')
    assert refusal(signer.offers()) == (403, "ip_denied")
    ApiKey.objects.revoke()
    config_cache.poll()
    assert refusal(signer.offers()) == (401, "invalid_api_key")


@given(st.text(st.sampled_from("aF2/%?#:@+~ ,;=é"), max_size=12))
def test_every_spelling_that_is_tried_means_the_same_request(path):
    headers = RequestFactory().get("/?q=%2F", headers=signature_headers("dt_live_id_secret", "GET", "/")).META
    signed = SignedRequest("GET", f"/{path}", "", headers, time.time())
    spellings = [target.partition("?") for target in signed._targets()]
    assert {(unquote(spelled), query) for spelled, _, query in spellings} == {(f"/{path}", "q=%2F")}
    assert len(spellings) <= 64
