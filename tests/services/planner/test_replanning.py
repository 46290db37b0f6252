import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import parse_plan
from planloop_contracts.schemas import violation
from tests.support.planning import plan_for, step, steps
from tests.support.replies import Replies

FILES = {"pets.csv": "name,kg\nRex,30\n"}
DONE = step("limit", "echo", text="5")
BROKEN = step("sum", "sql", path="pets.csv", query="SELECT sum(mass) FROM t WHERE kg > {{limit}}")
FAILED = BROKEN | {"check": {"contains": "30"}, "on_error": "replan", "confirm": True}
LATER = step("say", "echo", text="It is {{sum}}")
CURE = step("total", "sql", path="pets.csv", query="SELECT sum(kg) FROM t")


def after_failure(plan, failed):
    failure = {"step": failed, "error": {"code": "sql_error", "message": "no column mass"}, "diagnosis": "Use kg."}
    return {"reason": "failed", "plan": plan, "results": {"limit": {"text": "5"}}, "failures": [failure]}


async def test_only_the_failed_step_changes_and_it_keeps_its_check(tmp_path):
    old = parse_plan(steps(DONE, FAILED, LATER))
    replies = Replies(steps(CURE))
    plan = await plan_for(tmp_path, "Total weight", replies, FILES, **after_failure(old, FAILED))
    done, cured, later = plan.steps
    assert (done, later) == (old.steps[0], old.steps[2])
    assert (cured.id, cured.args, cured.needs) == ("sum", CURE["args"], ["limit"])
    assert (cured.check.contains, cured.on_error, cured.confirm) == ("30", "replan", True)
    assert all(text in replies.questions[0] for text in ("no column mass", "Use kg.", "{{limit}} = 5"))


async def test_a_model_that_repeats_the_whole_plan_adds_nothing_twice(tmp_path):
    old = parse_plan(steps(DONE, FAILED, LATER))
    replies = Replies(steps(DONE, CURE | {"id": "sum"}, LATER))
    plan = await plan_for(tmp_path, "Total weight", replies, FILES, **after_failure(old, FAILED))
    assert [step.id for step in plan.steps] == ["limit", "sum", "say"]


async def test_a_failed_merge_can_be_replaced_by_several_steps(tmp_path):
    merge = FAILED | {"id": "merge"}
    old = parse_plan(steps(DONE) | {"merge": merge})
    replies = Replies(steps(CURE, step("say", "ask", prompt="Say {{total}} kg")))
    plan = await plan_for(tmp_path, "Total weight", replies, FILES, **after_failure(old, merge))
    assert [step.id for step in plan.all_steps] == ["limit", "total", "merge"]
    assert plan.merge.check.contains == "30"


async def test_the_failed_action_is_never_planned_again(tmp_path):
    replies = Replies(steps(BROKEN | {"id": "again"}))
    with pytest.raises(PlanloopError, match=r"no column mass.*no other way") as refusal:
        await plan_for(tmp_path, "Total", replies, FILES, **after_failure(parse_plan(steps(DONE, FAILED)), FAILED))
    assert refusal.value.code == "no_plan"
    assert "failed already" in replies.questions[-1]


async def test_code_that_is_only_repeated_gives_way_to_another_tool_with_the_same_material(tmp_path):
    replies = Replies(steps(BROKEN), steps(step("sum", "compute", question="Add them up")))
    plan = await plan_for(tmp_path, "Total", replies, FILES, **after_failure(parse_plan(steps(DONE, FAILED)), FAILED))
    assert [violation(steps(BROKEN), call.json_schema) is None for call in replies.calls] == [True, False]
    assert plan.steps[1].args == {"question": "Add them up\n{{limit}}"}


def poem(path):
    return steps(step("text", "ask", prompt="{{goal}}"), step("save", "write_file", path=path, text="{{text}}"))


async def test_a_comment_renames_the_file_and_reaches_the_step_that_writes(tmp_path):
    old = await plan_for(tmp_path, "Save a poem to a.md", Replies(poem("a.md")))
    fields = {"reason": "comment", "plan": old, "comments": ["Make it rhyme, and save it as b.md"]}
    replies = Replies(poem("a.md"), poem("b.md"))
    plan = await plan_for(tmp_path, "Save a poem to a.md", replies, **fields)
    assert "no step saves b.md" in replies.questions[1]
    assert plan.steps[1].args["path"] == "b.md"
    assert "Make it rhyme" in plan.steps[0].args["prompt"]


async def test_a_comment_can_call_the_file_off_and_finished_steps_stay(tmp_path):
    old = parse_plan(steps(step("text", "echo", text="5"), step("save", "write_file", path="a.md", text="x")))
    fields = {"reason": "comment", "plan": old, "comments": ["Don't save it."], "results": {"text": {"text": "5"}}}
    plan = await plan_for(tmp_path, "Save a poem to a.md", Replies(poem("a.md")), **fields)
    assert plan.steps[0] == old.steps[0]
    assert [(step.id, step.tool) for step in plan.all_steps] == [("text", "echo"), ("text2", "ask")]
