import json

import jmespath
import pytest
from django.core.exceptions import ValidationError
from hypothesis import given, settings
from hypothesis import strategies as st

from l2b.expressions import compile_expression, validate_expression
from l2b.formats.messages import Reply
from l2b.formats.responses import JsonBody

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


@given(expressions | st.sampled_from(["@", "*", "keys(@)", "[a, b]"]), documents)
def test_decoding_only_the_needed_fields_finds_the_same(source, document):
    for whole in (document, {"b": 1, "a": document}):
        answer, expression = JsonBody(Reply(200, body=json.dumps(whole).encode())), compile_expression(source)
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
