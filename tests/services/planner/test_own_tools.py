from planloop import tool
from tests.support.planning import plan_for, step, steps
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
