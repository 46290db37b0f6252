"""A supplied plan keeps its shape when a step of it fails."""

import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import parse_plan
from planloop_planner import strategies
from tests.support.planning import job_of, step, steps
from tests.support.replies import Replies

DONE = step("limit", "echo", text="5")
BROKEN = step("sum", "sql", path="pets.csv", query="SELECT sum(mass) FROM t WHERE kg > {{limit}}")
FAILED = BROKEN | {"check": {"contains": "30"}, "on_error": "replan", "confirm": True}
LATER = step("say", "echo", text="It is {{sum}}")
CURE = step("total", "sql", path="pets.csv", query="SELECT sum(kg) FROM t")


async def replanned(tmp_path, old, failed, replies):
    failure = {"step": failed, "error": {"code": "sql_error", "message": "no column mass"}, "diagnosis": "Use kg."}
    fields = {"reason": "failed", "plan": old, "results": {"limit": {"text": "5"}}, "failures": [failure]}
    answer = await strategies.answer(job_of(tmp_path, "Total", replies, {"pets.csv": "name,kg\nRex,30\n"}, **fields))
    assert (answer.final, answer.strategy) == (True, None)
    return answer.plan


async def test_only_the_failed_step_changes_and_it_keeps_its_check(tmp_path):
    old, replies = parse_plan(steps(DONE, FAILED, LATER)), Replies(steps(CURE))
    done, cured, later = (await replanned(tmp_path, old, FAILED, replies)).steps
    assert (done, later) == (old.steps[0], old.steps[2])
    assert (cured.id, cured.args, cured.needs) == ("sum", CURE["args"], ["limit"])
    assert (cured.check.contains, cured.on_error, cured.confirm) == ("30", "replan", True)
    assert all(text in replies.questions[0] for text in ("no column mass", "Use kg.", "{{limit}} = 5", '"30"'))


async def test_a_model_that_writes_the_later_steps_too_is_asked_again(tmp_path):
    replies = Replies(steps(CURE | {"id": "sum"}, LATER), steps(CURE))
    plan = await replanned(tmp_path, parse_plan(steps(DONE, FAILED, LATER)), FAILED, replies)
    assert [each.id for each in plan.steps] == ["limit", "sum", "say"] and "in the plan already" in replies.questions[1]


async def test_a_failed_merge_can_be_replaced_by_several_steps(tmp_path):
    merge = FAILED | {"id": "merge"}
    replies = Replies(steps(CURE, step("say", "ask", prompt="Say {{total}} kg")))
    plan = await replanned(tmp_path, parse_plan(steps(DONE) | {"merge": merge}), merge, replies)
    assert [each.id for each in plan.all_steps] == ["limit", "total", "merge"]
    assert plan.merge.check.contains == "30" and plan.steps[1].confirm


async def test_a_new_step_takes_no_id_that_a_later_step_has(tmp_path):
    replies = Replies(steps(CURE | {"id": "say"}, step("b", "ask", prompt="Round {{say}}")))
    plan = await replanned(tmp_path, parse_plan(steps(DONE, FAILED, LATER)), FAILED, replies)
    assert [(each.id, each.steps_read()) for each in plan.steps[1:]] == [
        ("say2", []),
        ("sum", ["say2"]),
        ("say", ["sum"]),
    ]


async def test_the_replacement_of_a_loop_runs_for_the_same_items(tmp_path):
    failed = step("each", "sql", path="pets.csv", query="SELECT {{item}}") | {"for_each": ["kg", "name"]}
    replies = Replies(steps(step("a", "ask", prompt="Explain {{item}}")))
    assert (await replanned(tmp_path, parse_plan(steps(DONE, failed)), failed, replies)).steps[1].for_each == [
        "kg",
        "name",
    ]


@pytest.mark.parametrize("reply", [steps(BROKEN | {"id": "again"}), {"cannot": "There is no such column."}])
async def test_with_no_other_way_the_task_fails_with_the_cause(tmp_path, reply):
    with pytest.raises(PlanloopError, match="no column mass") as refusal:
        await replanned(tmp_path, parse_plan(steps(DONE, FAILED)), FAILED, Replies(reply))
    assert refusal.value.code == "no_plan"
