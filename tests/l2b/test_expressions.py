import json
from contextlib import suppress

import jmespath
import pytest
from django.core.exceptions import ValidationError
from hypothesis import given, settings
from hypothesis import strategies as st

from l2b.expressions import REQUEST, compile_expression, validate_expression
from l2b.formats import xml
from l2b.formats.messages import Reply
from l2b.formats.pruning import decoder_for
from l2b.formats.responses import body_of

names = st.sampled_from("ab")
documents = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | names,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner),
)
paths = st.lists(
    st.sampled_from([".a", ".b", "[0]", "[-1]", "[]", "[0:1]", "[*]", ".{a: a, b: b[0]}"]), max_size=3
).map(lambda steps: "a" + "".join(steps))
expressions = paths | st.builds(
    "{} {} {}".format,
    paths,
    st.sampled_from(["==", "!=", "||"]),
    paths | st.sampled_from(["`0`", "`1.0`", "`true`", "'a'", "`[0]`"]),
)


@settings(max_examples=400)
@given(expressions, st.lists(documents, min_size=5, max_size=10))
def test_expressions_mean_what_the_library_says(source, values):
    expression = compile_expression(source).search
    for value in values:
        assert expression({"a": value}) == jmespath.search(source, {"a": value})


OTHERS = [
    "@",
    "*",
    "keys(@)",
    "[a, b]",
    "a[?b].a",
    "a[?@].b | [0]",
    "!a",
    "a.*.b",
    "sort_by(a, &b)[].a",
    "{c: a}.c.b",
]


@settings(max_examples=400)
@given(expressions | st.sampled_from(OTHERS), documents)
def test_decoding_only_the_needed_fields_finds_the_same(source, document):
    expression = compile_expression(source)
    for whole in (document, {"b": 1, "a": document}):
        answer = body_of(Reply(200, body=json.dumps(whole).encode()), "json", decoder_for([expression]))
        assert answer.find(expression) == expression.search(whole)


def test_a_value_of_the_wrong_type_is_no_value():
    assert compile_expression("length(a)").search({"a": 7}) is None
    assert compile_expression("ceil(to_number(a))").search({"a": "inf"}) is None


def test_a_call_with_the_wrong_number_of_arguments_is_refused():
    validate_expression("not_null(a, b, c)")
    with pytest.raises(ValidationError, match="takes 1 argument"):
        validate_expression("length()")


@pytest.mark.parametrize(
    "form", ["{}.a[0].b", "!({}.a)", "body.a || {}.b", "{}.a[?b == c].d | [0]", "join('', [{}.a])"]
)
def test_an_expression_must_start_from_what_it_is_given(form):
    validate_expression(form.format("body"), "json", ["body", "query"])
    with pytest.raises(ValidationError, match=r"Did you mean body\.segments"):
        validate_expression(form.format("segments"), "json", ["body", "query"])


XML = b"""<s:Envelope xmlns:s="urn:s" xmlns="urn:d"><s:Body>
<Offer s:id="1" owner="VJ"><div>2</div><or> 3 </or></Offer>
<Offer s:id="4"><x:div xmlns:x="urn:x">5<b>6</b></x:div></Offer></s:Body></s:Envelope>"""


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("/Envelope/Body/Offer/@id", ["1", "4"]),
        ("//any:Offer[2]/div", ["56"]),
        ("//Offer/attribute::id[. > 1] | //or", ["3", "4"]),
        ("//div div //div * 2", [2]),
        ("name(/*) = 'Envelope' and 'Offer or @id' != ''", [True]),
        ("//*[self::Offer]/@*[name() = 'owner']", ["VJ"]),
        (
            "//Offer/{token: @id, carrier: concat(@owner, '')}",
            [{"token": "1", "carrier": "VJ"}, {"token": "4", "carrier": None}],
        ),
        ("count('not nodes')", []),
    ],
)
def test_xpath_goes_by_local_names(source, found):
    validate_expression(source, "xml")
    assert compile_expression(source, "xml").items(xml.parse_response(XML)) == found


def test_xpath_reads_the_rest_of_an_exchange_through_variables():
    exchange = {
        "body": xml.parse_request(XML),
        "response": xml.parse_response(b"<a xmlns='urn:a'>7</a>"),
        "query": {"q": "\0"},
        "path": {"id": 8},
        "headers": {"X-Op": "9"},
    }
    source = "concat($request/Envelope//@id, /a, $response/a, $query/q, $path/id, $headers/X-Op, $query/none)"
    assert compile_expression(source, "xml").search(exchange) == "177\ufffd89"


@pytest.mark.parametrize(
    ("source", "body_format", "position", "problem"),
    [
        ("body.a[?b = 1]", "json", 11, "not JMESPath"),
        ("body.a b", "json", 8, "not JMESPath"),
        ("body.a || nope(b)", "json", 11, "no function “nope”"),
        ("body.a || carrier", "json", 11, "Did you mean body.carrier"),
        ("//Offer", "json", 1, "set the route's format to xml"),
        ("//é[@a = ]", "xml", 10, "not XPath 1.0"),
        ("not(//a", "xml", 8, "not XPath 1.0"),
        ("//a b", "xml", 5, "not XPath 1.0"),
        ("//a or ends-with(., 'a')", "xml", 8, "no function “ends-with”"),
        ("//a[contains(concat(., 'a'))]", "xml", 5, "does not take 1 argument"),
        ("//a | $response/a", "xml", 7, r"the variables here are \$request"),
        ("//a/{token: @b, carrier: @}", "xml", 27, "not XPath 1.0"),
        ("body.carrier", "xml", 1, "looks like JMESPath"),
    ],
)
def test_a_wrong_expression_is_refused_with_the_position_of_its_fault(source, body_format, position, problem):
    with pytest.raises(ValidationError, match=f"Position {position}, .*{problem}"):
        validate_expression(source, body_format, REQUEST)


WORDS = """a b:c * / // @ :: self text() ( ) [ ] | or div = - 1 . .. 'a' ' , not name
$request $headers $x /{token: }"""


@settings(max_examples=3000)
@given(st.lists(st.sampled_from([*WORDS.split(), " ", "\0", "é"]), min_size=1, max_size=7).map("".join))
def test_any_xpath_that_can_be_saved_can_be_run(source):
    with suppress(ValidationError):
        validate_expression(source, "xml", REQUEST)
        expression, request = (
            compile_expression(source, "xml"),
            {"body": xml.parse_request(XML), "headers": {"a": "1"}},
        )
        assert (type(expression.holds(request)), type(expression.items(request))) == (bool, list)
