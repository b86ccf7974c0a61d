import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from django.test import Client
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from l2b.sandbox import tasks
from l2b.sandbox.failures import Failure
from l2b.schema.document import openapi
from ratelimits.errors import Error
from tests.l2b.sandbox.partner import ANN, CONTACT, atlas_trip, stay, trip
from tests.support.api import configure
from tests.support.schema import response_of

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
EXAMPLES = 8


def operations():
    return [operation for item in openapi()["paths"].values() for operation in item.values()]


def test_the_document_needs_no_key_and_is_valid(client):
    document = client.get("/v1/schema").json()
    assert document == openapi()
    schemathesis.openapi.from_dict(document).validate()


def test_another_method_gets_the_standard_error():
    response = Client(enforce_csrf_checks=True).post("/v1/schema")
    assert (response.status_code, response.json()["code"]) == (405, "method_not_allowed")


def test_it_lists_every_error_and_way_to_authenticate():
    described = " ".join(each["description"] for each in openapi()["components"]["responses"].values())
    assert [
        each.code for each in (*Error, *Failure) if f"`{each.code}` ({each.status})" not in described
    ] == []
    assert [list(way) for way in openapi()["security"]] == [
        ["bearer"],
        ["basic"],
        ["x-atlas-client-secret"],
        ["X-Key-Id", "X-Timestamp", "X-Nonce", "X-Signature"],
    ]


def test_it_says_where_an_idempotency_key_is_needed():
    needs = {
        operation["operationId"]: parameter.get("required", False)
        for operation in operations()
        for parameter in operation.get("parameters", [])
        if parameter["name"] == "Idempotency-Key"
    }
    required = ["orderFlight", "bookHotel", "payBooking", "ticketBooking", "cancelBooking"]
    optional = ["atlasPlaceOrder", "atlasOrderCommit", "atlasPay", "atlasCancelOrder"]
    assert needs == dict.fromkeys(required, True) | dict.fromkeys(optional, False)


@pytest.fixture
def schema(sandbox, monkeypatch):
    monkeypatch.setattr(tasks.run_search, "apply_async", lambda given, **options: tasks.run_search(*given))
    configure('[[carrier]]\ncode = "VJ"\n[[rule]]\nenvironment = "sandbox"\nlimit = 80\nbase_orders = 2')
    return schemathesis.openapi.from_wsgi("/v1/schema", get_wsgi_application())


def good_calls(sandbox):
    """For each path, the parameters and body of a call that succeeds."""
    offer, room = sandbox.flights()[0], sandbox.post("/v1/hotels/search", stay()).json()["offers"][0]
    everything = (trip(carrier="VJ") | stay() | atlas_trip() | offer) | {
        "routingIdentifier": sandbox.routing(),
        "outboundSegments": [{"carrier": "VJ"}],
        "passengers": [ANN | {"name": "Test/Ann"}],
        "guests": [ANN],
        "contact": CONTACT,
        "orderNo": sandbox.booking().rpartition("/")[2],
        "paymentMethod": 1,
        "id": sandbox.booking().rpartition("/")[2],
    }
    search = {
        kind: sandbox.post(f"/v1/{kind}/search?wait=false", everything).json()
        for kind in ("flights", "hotels")
    }
    return lambda path: everything | (room | search["hotels"] if "hotels" in path else search["flights"])


def test_every_success_is_as_documented(schema, sandbox, clock):
    values_for = good_calls(sandbox)
    for path, item in openapi()["paths"].items():
        ((method, documented),) = item.items()
        values = values_for(path)
        if path == "/v1/usage":
            clock.evaluate()
        case = schema[path][method].Case(
            path_parameters={name: value for name, value in values.items() if f"{{{name}}}" in path},
            headers={"Authorization": f"Bearer {sandbox.secret}", "Idempotency-Key": path},
            **({"body": values} if "requestBody" in documented else {}),
        )
        response = case.call_and_validate(checks=CHECKS)
        assert (response.status_code < 300, "code" in response.json()) == (True, False), response.text
        ours = {name for name in response.headers if name.startswith(("x-l2b", "ratelimit", "idempotent"))}
        assert ours <= set(
            map(str.lower, response_of(openapi(), documented, response.status_code)["headers"])
        )
    assert len(response.json()["dimensions"]) == 6


@pytest.mark.parametrize("mode", [GenerationMode.POSITIVE, GenerationMode.NEGATIVE])
def test_schemathesis_finds_no_server_error_and_no_violation(schema, sandbox, mode):
    statuses, values_for = set(), good_calls(sandbox)
    for found in schema.get_all_operations():
        operation = found.ok()
        if operation.path == "/v1/usage":
            continue  # it takes no input

        @settings(max_examples=EXAMPLES, phases=[Phase.generate])
        @given(operation.as_strategy(generation_mode=mode), st.booleans())
        def call(case, is_mixed):
            # Generated ids and dates are never valid, so half the bodies borrow good ones.
            if is_mixed and isinstance(case.body, dict):
                good = values_for(case.path)
                case.body = good | {name: value for name, value in case.body.items() if is_guessable(name)}
            headers = {"Authorization": f"Bearer {sandbox.secret}"}
            statuses.add(case.call_and_validate(headers=headers, checks=CHECKS).status_code)

        call()
    assert statuses >= {200, 400, 404}


def is_guessable(name):
    return not name.endswith(("Id", "Identifier", "No", "Date", "checkIn", "checkOut"))
