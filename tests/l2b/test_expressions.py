import jmespath
from hypothesis import given
from hypothesis import strategies as st

from l2b.expressions import compile_expression

names = st.sampled_from("ab")
documents = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | names,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner),
)
paths = st.lists(st.sampled_from([".a", ".b", "[0]", "[-1]", "[]", "[0:1]"]), max_size=3).map(
    lambda steps: "a" + "".join(steps)
)
expressions = paths | st.builds(
    "{} {} {}".format, paths, st.sampled_from(["==", "!=", "||"]), paths | st.just("`0`")
)


@given(expressions, st.lists(documents, min_size=5, max_size=10))
def test_expressions_mean_what_the_library_says(source, values):
    expression = compile_expression(source)
    for value in values:
        assert expression({"a": value}) == jmespath.search(source, {"a": value})


def test_a_value_of_the_wrong_type_is_no_value():
    assert compile_expression("length(a)")({"a": 7}) is None
