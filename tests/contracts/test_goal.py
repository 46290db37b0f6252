"""Reading a goal event."""

import json

import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.goal import parse_goal

DEEP = json.loads("[" * 100 + "]" * 100)


def test_a_null_is_a_default_and_one_text_is_a_list():
    goal = parse_goal({"goal": "do it", "autonomy": None, "read_only": "*.csv", "plan": "nightly"})
    assert (goal.autonomy, goal.read_only, goal.plan) == (2, ["*.csv"], "nightly")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"goal": " "}, "goal: it is empty"),
        ({"goal": None}, "goal: Field required"),
        ({"autonomy": 5}, "autonomy: "),
        ({"autonomy": True}, "autonomy: "),
        ({"autonomi": 2}, "autonomi: no such field"),
        ({"id": "a b"}, "id: "),
        ({"deadline": float("inf")}, "deadline: "),
        ({"budget": {"steps": -1}}, "budget.steps: "),
        ({"reply_to": "planning.reply.>"}, "reply_to: "),
        ({"reply_to": "planning.goal_submitted"}, "reply_to: "),
        ({"files": {"../up.txt": ""}}, "outside the workspace"),
        ({"output_schema": {"type": "number-ish"}}, "output_schema: not a valid JSON Schema"),
        ({"inputs": {"deep": DEEP}}, "inputs: it is nested"),
        ({"plan": {"steps": [{"id": "a", "tool": "echo", "args": {"text": DEEP}}]}}, "step a: args: it is nested"),
        ({"plan": {"steps": [{"id": "a"}]}}, "step a: tool: "),
    ],
)
def test_a_malformed_goal_is_refused_with_the_cause(fields, cause):
    with pytest.raises(PlanloopError, match=cause):
        parse_goal({"goal": "do it"} | fields)


def test_a_goal_event_is_an_object():
    with pytest.raises(PlanloopError, match="JSON object"):
        parse_goal("do it")
