"""No result reaches a call that a live one would have answered otherwise."""

import pytest

from l2b.transfer import config
from ratelimits.core import config_cache
from ratelimits.models import ApiKey
from tests.l2b.contracts.conftest import partner
from tests.l2b.reuse.conftest import serial, set_pool, set_route, shop
from tests.support.api import Api, add_routes
from tests.support.upstream import Reply


@pytest.fixture
def other(api):
    return partner("OTHER")


def test_accounts_share_only_within_a_pool_and_a_change_to_it_drops_its_results(api, other, url):
    third, second_key = partner("THIRD"), Api.for_client("ACME")

    def serials():
        return [serial(each, url) for each in (api, other, third, second_key)]

    assert serials() == [1, 2, 3, 1]
    set_pool("public", api, other)
    set_pool("corporate", third)
    assert serials() == [4, 4, 5, 4]
    set_pool("", other)
    assert serials() == [6, 2, 5, 6]


def test_live_and_sandbox_never_share(api, upstream):
    set_route({"sandbox_url": upstream.url + "/test"})
    sandbox = Api.for_client("ACME", "sandbox")
    set_pool("public", api, sandbox)
    assert [serial(each) for each in (sandbox, api, sandbox, api)] == [1, 2, 1, 2]


@pytest.mark.parametrize("header", [("Cache-Control", "private"), ("Vary", "X-L2B-Client")])
def test_a_private_result_stays_out_of_the_pool(api, other, airline, url, header):
    set_pool("public", api, other)
    airline.headers = [header]
    assert [serial(each, url) for each in (api, other, api, other)] == [1, 2, 1, 2]


def test_credentials_that_reach_the_upstream_keep_results_apart_even_in_a_pool(api, other):
    set_pool("public", api, other)
    second_key = Api.for_client("ACME")
    set_route({"identity": "forward"})
    assert [serial(each) for each in (api, second_key, other, api)] == [1, 2, 3, 1]
    assert serial(api, headers={"X-Atlas-Client-Id": "another"}) == 4

    set_route({"identity": "per_client"})
    config.apply(
        {"client": [{"code": code, "upstream_headers": {"X-Office": code}} for code in ("ACME", "OTHER")]}
    )
    config_cache.poll()
    assert [serial(each) for each in (api, other, second_key)] == [5, 6, 5]


def test_a_view_s_end_users_are_kept_apart(api):
    def as_user(name):
        return serial(api, "/view", {"X-Atlas-Client-Secret": api.secret, "Authorization": f"Token {name}"})

    assert [as_user("a"), as_user("b"), as_user("a")] == [1, 2, 1]
    assert [serial(api, "/view", {"Cookie": f"user={name}"}) for name in "aba"] == [3, 4, 3]


def test_every_header_counts_but_those_about_the_call(api, url):
    different = [{}, {"Accept-Language": "fr"}, {"Accept-Language": "de"}, {"X-Currency": "EUR"}]
    different += [{"Accept-Language": "fr", "Connection": "accept-language"}, {"User-Agent": "bot"}]
    assert [serial(api, url, headers) for headers in different * 2] == [1, 2, 3, 4, 5, 6] * 2
    same = ("traceparent", "X-Request-Id", "X-Forwarded-For", "X-Screen", "Accept-Encoding", "X-B3-SpanId")
    assert {serial(api, url, {name: "1"}) for name in same} == {1}


def test_so_does_every_field_and_parameter(api, url):
    bodies = [
        '{"c": "EUR"}',
        '{"c": "USD"}',
        '{"c": "EUR", "c": "USD"}',
        '{"a": [{"c": 1, "c": 2}]}',
        '{"a": [{"c": 2}]}',
    ]
    assert [api.post(url, body).json()["serial"] for body in bodies] == [1, 2, 3, 4, 5]
    assert [serial(api, f"{url}?currency={each}") for each in ("EUR", "USD", "EUR")] == [6, 7, 6]


def test_vary_outranks_ignore_headers(api, airline, url):
    airline.headers = [("Vary", "Accept-Encoding, x-screen")]
    assert [serial(api, url, {"X-Screen": each}) for each in ("wide", "wide", "small", "small")] == [
        1,
        1,
        2,
        2,
    ]


def test_a_suspended_client_or_a_revoked_key_gets_nothing(api, other, url):
    set_pool("public", api, other)
    assert serial(api, url) == serial(other, url)
    config.apply({"client": [{"code": "ACME", "suspended": True}]})
    ApiKey.objects.filter(pk=other.key.pk).update(revoked_at="2027-01-01T00:00Z")
    config_cache.poll()
    refused = [shop(each, url) for each in (api, other)]
    assert [(each.status_code, b"offers" in each.content) for each in refused] == [(403, False), (401, False)]


def test_no_member_can_pass_an_odd_request_off_as_another_s(api, other, upstream):
    set_pool("public", api, other)
    plain = {"method": "POST", "search": True, "reuse": "on", "ignore_fields": ["nonce"]}
    add_routes(plain | {"path": "/f/*"}, plain | {"path": "/xml", "format": "xml"})
    upstream.reply = lambda received: Reply(b"<a/>" if received.path == "/xml" else b"{}")
    form, latin = "application/x-www-form-urlencoded", "application/json; charset=iso-8859-1"
    pairs = [
        (("/f/SGN%2FEUR", b"", form), ("/f/SGN/EUR", b"", form)),
        (("/f/a?nonce=1;cur=EUR", b"", form), ("/f/a?nonce=1", b"", form)),
        (("/f/b", b'form[["cur","EUR"]]', form), ("/f/b", b"cur=EUR", form)),
        (("/f/c", '["Zürich"]'.encode(), latin), ("/f/c", '["Zürich"]'.encode("latin-1"), latin)),
    ]
    for number, odd in enumerate(
        ["&lt;Cur&gt;EUR&lt;/Cur&gt;", "<Cur><nonce/>EUR</Cur>", "<Cur> EUR </Cur>"]
    ):
        pairs.append(
            [("/xml", f"<S{number}>{each}</S{number}>", "text/xml") for each in (odd, "<Cur>EUR</Cur>")]
        )
    for odd, usual in pairs:
        answers = [
            who.http.generic("POST", *call) for who, call in ((other, odd), (api, usual), (other, usual))
        ]
        assert ["Cache-Status" in each for each in answers] == [False, False, True], odd


def test_a_change_to_a_pool_that_is_undone_still_drops_its_results(api, other):
    set_pool("public", api, other)
    serial(other)
    set_pool("", other)
    set_pool("public", other)
    assert serial(api) == 2


def test_under_forward_a_soap_login_counts_but_not_its_stamps(api, upstream):
    route = {
        "path": "/xml",
        "format": "xml",
        "search": True,
        "reuse": "on",
        "ignore_fields": ["Header.Security"],
    }
    add_routes(route, identity="forward")
    upstream.reply = Reply(b"<a/>")
    for user, stamp in (("UK", 1), ("US", 2), ("UK", 3)):
        token = (
            f'<UsernameToken Id="{stamp}"><Username>{user}</Username><Nonce>{stamp}</Nonce></UsernameToken>'
        )
        api.http.generic("POST", "/xml", f"<E><Header><Security>{token}</Security></Header></E>", "text/xml")
    assert len(upstream.received) == 2
