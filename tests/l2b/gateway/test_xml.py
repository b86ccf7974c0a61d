"""Reading XML: its limits, its encodings, and whatever else may be sent in its place."""

import gzip
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from l2b.formats.messages import Reply as GateReply
from l2b.formats.messages import Request
from l2b.formats.requests import FORM, RequestBody
from l2b.formats.responses import body_of
from l2b.gate.endpoints import Endpoint
from l2b.reuse import fingerprints
from ratelimits.errors import Refusal
from tests.support.api import add_routes, ledger
from tests.support.ndc import xml_reply

LAUGHS = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))


@pytest.fixture
def post(api, upstream):
    add_routes({"path": "/xml", "format": "xml", "booking": "//Id", "success": "not(//Fault)"})
    upstream.reply = xml_reply("<Paid/>")
    return lambda body, content_type="text/xml", **headers: api.http.generic(
        "POST", "/xml", body, content_type, headers=headers
    )


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><a>&e9;</a>', 400, "has a DTD"),
        ('<?xml version="1.0"?><!-- a --><!DOCTYPE a SYSTEM "a.dtd"><a/>', 400, "has a DTD"),
        ('<!DOCTYPE a [<!ENTITY e "a">]><a/>'.encode("utf-16"), 400, "has a DTD"),
        ("<a><![CDATA[<!DOCTYPE b><b/>]]></a>", 400, "has a DTD"),
        ("<a>&e;</a>", 400, "Entity 'e' not defined"),
        ("<a>" * 65 + "</a>" * 65, 400, "nests more than 64 deep"),
        ("<a>" * 10_000, 400, "nests more than 64 deep"),
        ("<a>" + "<b/>" * 20_000 + "</a>", 413, "over 20000 tags"),
        ("<a" + "".join(f" a{n}='>'" for n in range(101)) + "/>", 413, "over 100 attributes"),
        (f"<a><![CDATA[<b xmlns:c = '{'u' * 301}'/>]]></a>", 413, "a namespace of over 300"),
        ("<a>" + " " * 2**21 + "</a>", 413, "over the limit"),
        ("<a>" + "".join(f"<Id>{n}</Id>" for n in range(9)) + "</b>", 400, "line 1, column"),
        ('<?xml version="1.0" encoding="UTF-7"?><a/>', 415, "charset"),
        ('{"Id": 1}', 400, "not valid XML"),
        ("", 400, "the body is empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused_with_its_cause(upstream, post, body, status, cause):
    refused = post(body)
    assert (refused.status_code, upstream.received) == (status, [])
    assert cause in refused.json()["msg"]


@pytest.mark.parametrize("content_type", ["application/json", FORM, "multipart/related; type=text/xml"])
def test_so_is_one_that_the_upstream_would_not_take_for_xml(post, content_type):
    assert post("<Id>1</Id>", content_type).status_code == 415


@pytest.mark.parametrize(
    ("body", "content_type", "headers"),
    [
        ("<a>" * 63 + "<Id>José</Id>" + "</a>" * 63, "application/xml", {}),
        ("\ufeff<Id>José</Id>", "text/xml", {}),
        ('\n<?xml version="1.0"?><Id> Jos<!-- -->é </Id>', "text/plain", {}),
        ('<?xml version="1.0" encoding="ISO-8859-1"?><Id>José</Id>'.encode("latin-1"), "text/xml", {}),
        ("<Id>José</Id>".encode("gbk"), "application/soap+xml; charset=GBK; action=a", {}),
        ('<?xml version="1.0" encoding="utf-16"?><Id>José</Id>', "text/xml; charset=utf-8", {}),
        (gzip.compress("<Id>José</Id>".encode()), "text/xml", {"Content-Encoding": "gzip"}),
    ],
    ids=["deep", "BOM", "spaced", "declared", "labelled", "wrongly declared", "gzip"],
)
def test_one_as_clients_really_send_it_is_read(post, body, content_type, headers):
    post(body, content_type, **headers)
    assert ledger() == [("José", "", True)]


@pytest.mark.parametrize(
    "reply",
    [
        '<?xml version="1.0" encoding="ISO-8859-1"?><Id>José</Id>'.encode("latin-1"),
        "<Id>José</Id>".encode("utf-16"),
        "<a><Id>José</Id>\x0b".encode() + b"\xff</a>",
        "<a><Id>José</Id><Echo>&lt;Fault/></Echo></a>",
    ],
    ids=["declared", "UTF-16", "stray bytes", "with XML that the partner had echoed"],
)
def test_the_response_s_reference_outranks_the_request_s(upstream, post, reply):
    upstream.reply = xml_reply(reply)
    post("<Id>made up</Id>", Accept="application/json, text/xml")
    assert (ledger(), upstream.received[0].headers["Accept"]) == ([("José", "", True)], "text/xml")


def test_a_request_may_not_name_tokens_without_end(api, upstream):
    add_routes({"path": "/xml", "format": "xml", "action": "VERIFY", "token": "//t"})
    upstream.reply = xml_reply("<a/>")
    for tokens, status in (([1] * 500, 200), (range(101), 400)):
        body = f"<a>{''.join(f'<t>{each}</t>' for each in tokens)}</a>"
        assert api.http.post("/xml", body, content_type="text/xml").status_code == status


UNDER_A_CAP = """
import resource
from django.conf import settings
settings.configure()
from l2b.formats import xml

before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
for body in range(80):
    names = b"".join(b"<a%d_%d%b/>" % (body, name, b"a" * 90) for name in range(19_000))
    xml.parse_request(b"<a>%b</a>" % names)
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) // 1024)
"""


def test_the_largest_bodies_leave_nothing_behind_though_their_names_are_all_new():
    megabytes = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, check=True).stdout
    assert int(megabytes) < 100


PIECES = """<a> </a> <b c="1"/> <x:Id xmlns:x="u"> </x:Id> <![CDATA[ ]]> &lt; &#0; &#xD800; &e;
<!-- --> <?xml <? ?> <!DOCTYPE encoding="utf-16" encoding="x" xsi:type="y"
{ } [ ] " : , "Id" 1e999 \\ud800 Id= & % %ff [0] é"""
bodies = st.lists(
    st.sampled_from([each.encode() for each in PIECES.split()]) | st.binary(max_size=3), max_size=12
).map(b"".join)
WRAPPINGS = [b"%b", b"<a>%b</a>", b'{"Id":%b}', b"Id=%b"]
TYPES = [
    "",
    "text/xml",
    "text/xml; charset=utf-16",
    "text/xml;charset=idna",
    "application/json; charset=gbk",
    FORM,
    f"{FORM};charset=hex",
]
ENDPOINTS = [Endpoint(format="xml", token="//Id", success="//Id"), Endpoint(token="body.Id", success="Id")]


@settings(max_examples=3000)
@given(bodies, st.sampled_from(WRAPPINGS), st.sampled_from(TYPES), st.sampled_from(ENDPOINTS))
def test_any_body_is_read_or_refused(inside, wrapping, content_type, endpoint):
    raw, meta = wrapping % inside, {"CONTENT_TYPE": content_type}
    request = Request("POST", "/", "/", "/", {}, meta)
    with suppress(Refusal):
        for reading in endpoint.reader.read(request, RequestBody(raw, meta)):
            assert isinstance(endpoint.token.candidates(reading), list)
    assert len(fingerprints.of(request, RequestBody(raw, meta), endpoint.sameness)) == 20
    reply = GateReply(200, [(b"content-type", content_type.encode())], raw)
    assert body_of(reply, endpoint.format).verdict(endpoint.success) in (True, False, None)
