"""Input past a limit is refused by name, while what is stored stays readable."""

import json

import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.commands import Submit
from planloop_contracts.goal import Goal, parse_goal
from planloop_contracts.jobs import Checked, Listed, Planned
from planloop_contracts.limits import Limits
from planloop_contracts.plan import parse_plan
from planloop_contracts.report_sizes import within_limits
from planloop_contracts.schemas import violation
from planloop_contracts.sizes import check_sizes
from planloop_runtime.documents import parse_document


def plan_of(*lists, text="{{item}}"):
    steps = [{"id": f"s{n}", "tool": "echo", "args": {"text": text}, "for_each": each} for n, each in enumerate(lists)]
    return {"steps": steps}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"plan": plan_of([0] * 100_000)}, "step s0: for_each has 100,000 items"),
        ({"plan": plan_of("{{inputs.a}}"), "inputs": {"a": [0] * 10_001}}, "step s0: for_each has 10,001 items"),
        ({"plan": plan_of(*[[0] * 9_000] * 3)}, "27,000 items together"),
        ({"plan": plan_of([0] * 9_000, text="x" * 100_000)}, "arguments .* too large"),
        ({"plan": plan_of([0] * 9_000, text="{{inputs.a}}"), "inputs": {"a": "x" * 100_000}}, "arguments .* too large"),
        ({"plan": plan_of(["x" * 100_000], text="{{item}}" * 9_000)}, "arguments .* too large"),
        ({"inputs": {"a": "x" * 40_000_000}}, "inputs are too large"),
    ],
)
def test_a_goal_past_a_limit_is_refused(fields, cause):
    with pytest.raises(PlanloopError, match=cause):
        check_sizes(Submit(goal=parse_goal({"goal": "x", **fields})), Limits())


def test_two_lists_at_the_limit_pass():
    assert check_sizes(parse_goal({"goal": "x", "plan": plan_of(*[[0] * 10_000] * 2)}), Limits()) is None


def test_a_report_past_a_limit_becomes_a_failure():
    large = Planned(plan=parse_plan(plan_of([0] * 10_001))), Listed(items=[0] * 10_001), Checked(output="x" * 2**26)
    assert [within_limits(outcome, Limits()).error.code for outcome in large] == ["limit_exceeded"] * 3


def doubling(levels):
    doubled = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(levels)}
    return {"$ref": "#/$defs/d0", "$defs": doubled | {f"d{levels}": {}}}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"inputs": {"a": ["\ud800"]}}, "inputs: it holds half of a character"),
        ({"inputs": {"a": {"\ud800": 1}}}, "inputs.*half of a character"),
        ({"inputs": {"a": json.loads("[" * 500 + "]" * 500)}}, "inputs.*nested"),
        ({"output_schema": {"$ref": "#"}}, "refers to itself"),
        ({"check": {"schema": {"properties": {"a": {"not": {"$ref": "#/properties/a"}}}}}}, "refers to itself"),
        ({"output_schema": doubling(40)}, "subschemas"),
        ({"output_schema": {"enum": list(range(20_000))}}, "keys and values"),
    ],
)
def test_a_goal_that_could_not_be_stored_or_checked_is_refused(fields, cause):
    with pytest.raises(PlanloopError, match=cause):
        parse_goal({"goal": "x", **fields})


def test_a_trees_schema_passes_and_a_stored_endless_one_still_opens():
    tree = {"properties": {"children": {"items": {"$ref": "#"}}}}
    assert parse_goal({"goal": "x", "output_schema": tree}).output_schema == tree
    stored = Goal.model_validate_json('{"goal": "x", "output_schema": {"$ref": "#"}}')
    assert "refers to itself" in violation(1, stored.output_schema)


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ALIASES, "each alias written out"),
        (MERGES, "each alias written out"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]", "each alias written out"),
        ("a: &a [*a]", "inside what it names"),
        ("a:\n" + "- 1\n" * 100_000, "over 50,000 values"),
        ("[" * 100_000, "nested too deeply"),
        ("a: " + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda given: given[:20],
)
def test_a_document_past_a_limit_is_refused(text, cause):
    with pytest.raises(PlanloopError, match=f"^plan.yaml.*{cause}"):
        parse_document(text, "plan.yaml")


def test_aliases_within_the_limit_are_read():
    assert parse_document("a: &a {x: 1}\nb: {<<: *a, y: *a}", "plan") == {"a": {"x": 1}, "b": {"x": 1, "y": {"x": 1}}}
