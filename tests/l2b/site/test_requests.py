"""What the site does with a request before, or instead of, any view."""

import json

import pytest
from django.test import Client

from l2b.site.handler import Handler
from tests.support.gateway import call


@pytest.mark.parametrize("pages", ["/admin", "/portal"])
def test_a_missing_slash_redirects(client, pages):
    assert client.get(f"{pages}?next=1")["Location"] == f"{pages}/?next=1"


@pytest.mark.parametrize(
    ("content_type", "query"),
    [
        ("a/b; x*=bogus''%41", ""),
        ("application/json; charset=hex", "a=1"),
        ("application/json; charset=hex", ""),
        ("application/json; charset=idna", "a=%ff"),
        ("application/json; charset=undefined", "a=1"),
        ("application/json; charset=utf-8", "a&" * 2000),
    ],
    ids=lambda text: text[:40],
)
def test_a_content_type_that_cannot_be_read_gets_the_standard_400(api, upstream, content_type, query):
    status, body = usage(api, content_type, query)
    assert status == 400
    assert (body["code"], upstream.received) == ("invalid_request", [])


def test_a_content_type_that_only_some_versions_of_django_can_read_is_no_server_error(api):
    assert usage(api, "a/b; x*=a; x*0=b", "")[0] in (200, 400)


@pytest.mark.parametrize("charset", ["utf-8", "UTF-8", "iso-8859-1", "gbk", "unheard-of"])
def test_an_ordinary_charset_passes(api, charset):
    assert usage(api, f"application/json; charset={charset}", "a=1")[0] == 200


def usage(api, content_type, query):
    headers = [(b"authorization", f"Bearer {api.secret}".encode()), (b"content-type", content_type.encode())]
    scope = {
        "type": "http",
        "method": "GET",
        "path": "/v1/usage",
        "query_string": query.encode(),
        "headers": headers,
    }
    response = call(Handler(), scope)
    return response.status_code, json.loads(response.content)


def test_a_program_gets_json_and_a_browser_a_page_for_what_is_not_there(client):
    assert client.get("/v1/ops/nothing").json()["code"] == "not_found"
    assert client.get("/portal/nothing/")["Content-Type"].startswith("text/html")


def test_pages_refuse_an_unknown_host_and_say_what_to_set(client):
    response = client.get("/admin/login/", HTTP_HOST="other.test")
    assert (response.status_code, b"L2B_ALLOWED_HOSTS" in response.content) == (400, True)


@pytest.mark.parametrize(
    ("peer", "protocol", "status"),
    [
        ("10.0.0.1", "https", 200),
        ("10.0.0.1", "http", 301),
        ("10.0.0.1", "", 301),
        ("10.0.1.1", "https", 400),
    ],
)
def test_only_a_trusted_proxy_can_say_that_a_request_was_secure(settings, peer, protocol, status):
    settings.L2B_TRUSTED_PROXIES, settings.SECURE_SSL_REDIRECT = ["10.0.0.0/24"], True
    response = Client().get("/admin/login/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_PROTO=protocol)
    assert response.status_code == status
    assert (b"L2B_TRUSTED_PROXIES" in response.content) == (status == 400)
