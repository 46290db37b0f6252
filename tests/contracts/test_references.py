"""References in a step's arguments."""

from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planloop_contracts.base import PlanloopError
from planloop_contracts.references import Bound, bind, escape, fill, look_up, references_in, roots_in

LOOKUP = partial(look_up, values={"a": '{"rows": [{"unit price": 2}]}', "b": "{{a}}", "inputs": {"n": 3}})


@pytest.mark.parametrize(
    ("template", "filled"),
    [
        ("{{inputs.n}}", 3),
        ("n is {{ inputs.n }}", "n is 3"),
        ("{{a.rows.0.unit price}}", 2),
        ("rows: {{a.rows}}", 'rows: [{"unit price": 2}]'),
        ("{{b}}", "{{a}}"),
        (r"\{{a}}", "{{a}}"),
        ('{"a": {{"b": 1}}}', '{"a": {{"b": 1}}}'),
        ({"all": ["{{inputs.n}}", None, ""]}, {"all": [3, None, ""]}),
    ],
)
def test_filling(template, filled):
    assert fill(template, LOOKUP) == filled


@pytest.mark.parametrize(
    ("template", "cause"),
    [("{{b.x}}", "not JSON"), ("{{a.row}}", "it has rows"), ("{{a.rows." + "9" * 5000 + "}}", "no field")],
    ids=["text", "field", "index"],
)
def test_a_field_that_is_not_there_is_named(template, cause):
    with pytest.raises(PlanloopError, match=cause):
        fill(template, LOOKUP)


def test_in_code_a_value_stays_apart_from_the_source():
    assert bind("print({{b}})", LOOKUP).parts == ("print(", Bound("{{a}}"), ")")


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["{", "{{", "}}", "\\", "a", "."])).map("".join))
def test_escaped_text_stands_for_itself(text):
    assert fill(escape(text), LOOKUP) == text


def test_the_roots_are_those_of_the_references():
    values = ["{{a.rows}} \\{{c}} {{ b }}", {"deep": [{"er": "{{inputs.n}}"}, 3, None]}, None, '{{"b": 1}}']
    assert roots_in(values) == [reference.root for reference in references_in(values)] == ["a", "b", "inputs"]
