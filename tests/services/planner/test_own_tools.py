import pytest

from planloop import tool
from planloop_contracts.plan import parse_plan
from planloop_planner.react import next_action
from tests.support.planning import case_of, plan_for, step, steps
from tests.support.replies import Replies

THINGS = ["invoice", "parcel", "ticket", "meeting", "contract", "printer", "badge", "desk", "laptop", "visitor"]
VERBS = ["book", "cancel", "renew", "archive", "assign", "inspect", "label", "return", "insure", "track"]


def own_tool(verb, thing):
    def function(number: int) -> str: ...

    function.__name__, function.__doc__ = f"{verb}_{thing}", f"Will {verb} the {thing} with this number."
    return tool(effects="outside")(function)


async def test_of_a_hundred_tools_the_planner_sees_the_few_that_fit(tmp_path):
    replies = Replies(steps(step("do", "track_parcel", number=7)))
    tools = [own_tool(verb, thing) for verb in VERBS for thing in THINGS]
    plan = await plan_for(tmp_path, "Track the parcel 7", replies, own_tools=tools)
    shown = [each.spec.name for each in tools if each.spec.name in replies.questions[0]]
    assert plan.steps[0].tool == "track_parcel" and "track_parcel" in shown and len(shown) <= 5


@pytest.mark.parametrize(
    ("goal", "is_calls"),
    [
        ("Track parcels 7 and 8", True),
        ("Track parcel 7", False),
        ("Track parcel 8 and the one in due.txt", False),
        ("Track the parcel in due.txt", False),
        ("Why is the sea salty?", False),
    ],
)
async def test_a_goal_for_own_tools_alone_has_a_prompt_of_its_own(tmp_path, goal, is_calls):
    replies = Replies(steps(step("do", "track_parcel", number=7)))
    await plan_for(tmp_path, goal, replies, {"due.txt": "7"}, [own_tool("track", "parcel")])
    assert ("query_table" not in replies.calls[0].messages[0].content) == is_calls


@pytest.mark.parametrize(("goal", "numbers"), [("Label parcels 7 and 8", [7, 8]), ("Label 7 twice, and 8", [7, 7, 8])])
async def test_a_call_that_is_written_twice_is_made_once_unless_the_goal_repeats_it(tmp_path, goal, numbers):
    written = steps(*(step(name, "label_parcel", number=n) for name, n in zip("abc", (7, 7, 8), strict=True)))
    plan = await plan_for(tmp_path, goal, Replies(written), own_tools=[own_tool("label", "parcel")])
    assert [each.args["number"] for each in plan.steps] == numbers


def tracking(*numbers):
    return steps(*(step(f"s{place}", "track_parcel", number=number) for place, number in enumerate(numbers)))


@pytest.mark.parametrize(
    ("goal", "written", "kept", "lacking"),
    [
        ("Track parcels 7 and 1,200 on 1st May", [(7, 1200)], [7, 1200], None),
        ("Track parcels 7, 8 and 9", [(7,), (7, 8), (7, 8, 9)], [7, 8, 9], None),
        ("Track parcels 7 and 8", [(7,), (7, 5)], [7], "8"),
        ("Track parcels 7 and 8", [(7,), (8, 5)], [7], "8"),
        ("Track parcel 7, and insure the parcel for Ada", [(7,), (7, 5)], [7], "insure_parcel, Ada"),
    ],
)
async def test_a_plan_that_leaves_a_call_out_is_lengthened_or_warned_of(tmp_path, goal, written, kept, lacking):
    replies = Replies(*(tracking(*numbers) for numbers in written))
    tools = [own_tool(verb, "parcel") for verb in ("track", "insure")]
    planned = await case_of(tmp_path, goal, replies, own_tools=tools).planned_directly()
    assert [each.args["number"] for each in planned.plan.steps] == kept
    assert [call.json_schema["properties"]["steps"]["minItems"] for call in replies.calls] == [1, 2, 3][: len(written)]
    assert [lacking in warning for warning in planned.warnings] == [True] * bool(lacking)


@pytest.mark.parametrize(("numbers", "warnings"), [((7,), 1), ((7, 8), 0)])
async def test_react_warns_when_it_finishes_with_a_call_left_out(tmp_path, numbers, warnings):
    plan = parse_plan(tracking(*numbers))
    done = {"reason": "continue", "plan": plan, "results": {each.id: {"text": "In Leeds"} for each in plan.steps}}
    finish = Replies({"thought": "Done.", "action": {"tool": "finish", "args": {"answer": "In Leeds"}}})
    case = case_of(tmp_path, "Track parcels 7 and 8", finish, own_tools=[own_tool("track", "parcel")], **done)
    assert ["goal's 8" in warning for warning in (await next_action(case)).warnings] == [True] * warnings
