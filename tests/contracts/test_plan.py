"""A plan's faults are named by step and field."""

import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.limits import Limits
from planloop_contracts.plan import Engine, parse_plan
from planloop_contracts.tools import ToolSpec
from planloop_contracts.validation import validate_plan

PARAMETERS = {"properties": {"text": {"type": "string"}, "times": {"type": "integer"}}, "required": ["text"]}
TOOLS = {"echo": ToolSpec(name="echo", description="", parameters=PARAMETERS)}


def echo(id, text="hi", **fields):
    return {"id": id, "tool": "echo", "args": {"text": text}} | fields


def checked(*steps, merge=None, **limits):
    plan = parse_plan({"steps": list(steps), "merge": merge})
    validate_plan(plan, TOOLS, ["name"], Limits(**limits))
    return plan


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ([echo("a", retry=1)], "step a: retry: no such field"),
        ([echo("a", timeout=0)], "step a: timeout: "),
        ([echo("a", on_error="ignore")], "step a: on_error: "),
        ([echo("a", check={})], "step a: check: a check needs"),
        ([echo("a", engine="a b")], "step a: engine: "),
        ([echo("a", objective="both")], "step a: tool: a step needs either"),
        ([echo("a"), {"tool": "echo"}], "step number 2: id: "),
        ([echo("a"), echo("a")], "step a: id: two steps"),
        ([echo("inputs")], "step inputs: id: "),
        ([echo("a", tool="eco")], "step a: tool: unknown tool 'eco' (there are: echo)"),
        ([{"id": "a", "objective": "x", "tools": ["eco"]}], "step a: tools: unknown tool"),
        ([echo("a", args={})], "step a: args.text: echo needs"),
        ([echo("a", args={"text": "x", "size": 1})], "step a: args.size: echo has no such"),
        ([echo("a", args={"text": "x", "times": "two"})], "step a: args.times: "),
        ([echo("a", "{{b}}")], "step a: args.text: {{b}} names no step"),
        ([echo("a", "{{item}}")], "step a: args.text: {{item}} names no step"),
        ([echo("a", "{{inputs.age}}")], "step a: args.text: {{inputs.age}} names an input"),
        ([echo("a", for_each="{{item}}")], "step a: for_each: "),
        ([echo("a", needs="b")], "step a: needs: there is no step 'b'"),
        ([echo("a", "{{b}}"), echo("b", needs="a")], "step a: args.text: the steps wait for each other"),
    ],
)
def test_a_fault_names_its_step_and_field(steps, fault):
    with pytest.raises(PlanloopError) as refusal:
        checked(*steps)
    assert refusal.value.code == "invalid_plan"
    assert refusal.value.message.startswith(fault)


@pytest.mark.parametrize("document", [None, [], {}, {"steps": []}, {"steps": [1]}, {"steps": {"a": 1}}])
def test_what_is_no_plan_is_refused(document):
    with pytest.raises(PlanloopError, match=r"step"):
        parse_plan(document)


def test_a_fault_in_merge_is_named_too():
    with pytest.raises(PlanloopError, match="step merge: retry: no such field"):
        checked(echo("a"), merge={"tool": "echo", "retry": 1})


def test_the_limit_on_steps_names_its_setting():
    with pytest.raises(PlanloopError, match="max_plan_steps"):
        checked(echo("a"), echo("b"), max_plan_steps=1)


def test_references_imply_dependencies_and_merge_needs_every_step():
    each = echo("b", "{{item}} {{inputs.name}}", for_each="{{a.rows}}")
    plan = checked(echo("a"), each, echo("c", needs="b"), merge={"tool": "echo", "args": {"text": "{{c}}"}})
    assert plan.dependencies() == {"a": [], "b": ["a"], "c": ["b"], "merge": ["a", "b", "c"]}
    assert parse_plan(plan.as_written()) == plan


def test_subtasks_and_numbers_as_ids_are_accepted():
    assert parse_plan({"subtasks": [echo(1), echo(2, needs=1)]}).dependencies() == {"1": [], "2": ["1"]}


def test_whole_values_become_inputs():
    plan = checked(echo("a", "May, not Mayday"))
    assert plan.with_inputs({"month": "May"}).steps[0].args == {"text": "{{inputs.month}}, not Mayday"}
    with pytest.raises(PlanloopError, match="does not hold"):
        plan.with_inputs({"month": "June"})


def test_an_engine_has_up_to_three_parts():
    assert Engine.named("openai/org/model:3b@box") == Engine("openai", "org/model:3b", "box")
    assert Engine.named("@box") == Engine(node="box")
