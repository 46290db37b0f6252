"""Each strategy's answers to the ledger, on scripted replies."""

from dataclasses import replace

import pytest

from planloop_contracts.base import Problem
from planloop_contracts.content import Content
from planloop_contracts.conversations import Turn
from planloop_contracts.jobs import Failure, Planned
from planloop_contracts.plan import parse_plan
from planloop_contracts.schemas import violation
from planloop_contracts.task import Deliverable
from planloop_contracts.validation import validate_plan
from planloop_planner import strategies
from planloop_planner.memory.follow_ups import restated_goal
from tests.support.planning import after, job_of, step, steps
from tests.support.replies import Replies

NOTE = {"note.md": "Ada has 12 hens."}
READ = step("note", "read_file", path="note.md")
ASK = step("a", "ask", prompt="{{goal}}")
MAKE = Deliverable(kind="make", what="a.md")
EARLIER = [Turn(task_id="t", goal="Hens of Ada?", status="completed", created_at="2030-01-01T00:00:00Z", answer="12")]


@pytest.fixture
def plan(tmp_path):
    async def ask(goal, *script, files=None, known=None, reflexion=True, stronger=None, **fields):
        ask.replies = Replies(*script or ["unexpected"])
        job = job_of(tmp_path, goal, ask.replies, files, replans_left=5, **fields)
        settings = job.settings.model_copy(update={"reflexion": reflexion})
        job = replace(job, known=known, settings=settings, model=replace(job.model, stronger=stronger))
        answer = await strategies.answer(job.with_request(restated=await restated_goal(job)))
        if isinstance(answer, Planned) and job.request.reason != "continue":
            validate_plan(answer.plan, job.tools, job.request.inputs, settings)
        return answer

    return ask


def failing(answer, earlier=(), code="check_failed"):
    error = Problem(code=code, message=f"wrong {len(earlier)}")
    failure = Failure(step=answer.plan.steps[-1], error=error, diagnosis="Count again.")
    fields = {"plan": answer.plan, "planned_by": answer.strategy, "wanted": answer.wanted}
    return {"reason": "failed", "failures": [*earlier, failure], **fields}


def tools_of(answer):
    return [each.tool for each in answer.plan.steps]


def known(*written):
    return Planned(plan=parse_plan(steps(*written)), final=False, strategy="known")


async def test_a_known_plan_needs_no_model_unless_it_fails_a_check(plan):
    assert await plan("Count the hens", files=NOTE, known=known(READ)) == known(READ) and plan.replies.calls == []
    fresh = await plan("Count", steps(READ), files=NOTE, known=known(step("w", "write_file", path="note.md", text="0")))
    assert (fresh.strategy, tools_of(fresh)) == ("auto", ["read_file"])


async def test_a_follow_up_is_restated_once_and_takes_no_known_plan(plan):
    first = await plan("Und Ben?", {"request": "Hühner von Ben?"}, steps(ASK), earlier=EARLIER, known=known(ASK))
    assert (first.restated, first.plan.steps[0].args) == ("Hühner von Ben?", {"prompt": "Hühner von Ben?"})
    await plan("Und Ben?", {"answer": "7"}, earlier=EARLIER, restated=first.restated, **after((ASK, "7")))
    (closing,) = plan.replies.questions
    assert "Goal: Hühner von Ben?" in closing


async def test_a_goal_that_stands_alone_in_a_conversation_keeps_its_known_plan(plan):
    answer = await plan("Count the hens", {"clear": True}, files=NOTE, earlier=EARLIER, known=known(READ))
    assert (answer.strategy, answer.restated) == ("known", "Count the hens")


@pytest.mark.parametrize("lossy", ["Hens in note.md", "Hens in 2031"])
async def test_the_users_words_stay_where_the_models_lose_a_figure_or_a_file(plan, lossy):
    answer = await plan("In note.md, 2031?", *[{"request": lossy}] * 2, steps(READ), files=NOTE, earlier=EARLIER)
    assert answer.restated == "In note.md, 2031?"


@pytest.mark.parametrize(("strategy", "final", "most"), [("direct", True, 12), ("react", False, 1)])
async def test_direct_and_react_are_the_loop_with_bounds(plan, strategy, final, most):
    answer = await plan("Count the hens", steps(READ), files=NOTE, strategy=strategy)
    assert (answer.strategy, answer.final) == (strategy, final)
    schema, wanted = plan.replies.calls[0].json_schema, {"wanted": [{"tell": "hens"}, {"tell": "ducks"}]}
    assert [bool(violation(wanted | steps(*[READ] * size), schema)) for size in (most, most + 1)] == [False, True]


async def test_failed_checks_earn_another_turn_and_then_ever_dearer_methods(plan):
    first = await plan("Who is older?", steps(ASK))
    answer = await plan("Who is older?", steps(step("b", "ask", prompt="Who?")), **(fields := failing(first)))
    methods = []
    for _ in range(3):
        answer = await plan("Who is older?", **(fields := failing(answer, fields["failures"])))
        methods.append(answer.plan.steps[0].args["method"])
    assert methods == ["cot", "least-to-most", "tot"] and "Count again." in answer.plan.steps[0].args["lesson"]


async def test_a_file_that_fails_its_check_twice_goes_to_a_stronger_model(plan):
    def saving(text):
        return {"wanted": [{"make": "a.md"}], **steps(step("w", "write_file", path="a.md", text=text))}

    fields = failing(await plan("Save a.md", saving("One")))
    fields = failing(await plan("Save a.md", saving("Two"), **fields), fields["failures"])
    answer = await plan("Save a.md", stronger=Replies(saving("Three")).model, **fields | {"wanted": [MAKE]})
    assert answer.plan.steps[0].args["text"] == "Three" and plan.replies.calls == []


@pytest.mark.parametrize("reflexion", [True, False])
async def test_code_is_retried_twice_with_its_lesson_or_sampled_afresh_and_then_planned_anew(plan, reflexion):
    answer, fields = await plan("Add", steps(step("c", "write_code", request="{{goal}}"))), {"failures": []}
    for _ in range(2):
        fields = failing(answer, fields["failures"], "examples_failed")
        answer = await plan("Add", reflexion=reflexion, **fields)
        (code,) = answer.plan.steps
        assert answer.final and ("lesson" in code.args, code.retries) == ((True, 0) if reflexion else (False, 1))
    assert tools_of(await plan("Add", steps(ASK), **failing(answer, fields["failures"], "examples_failed"))) == ["ask"]


async def test_a_retried_step_does_not_end_a_plan_that_had_more_steps(plan):
    code, saving = step("c", "write_code", request="{{goal}}"), step("w", "write_file", path="a.py", text="{{c}}")
    first = await plan("Write add() to a.py", steps(code, saving))
    failure = Failure(step=first.plan.steps[0], error=Problem(code="examples_failed", message="wrong"))
    answer = await plan("Write add() to a.py", **failing(first) | {"failures": [failure]})
    assert (tools_of(answer), answer.final) == (["write_code"], False)


async def test_a_reasoning_strategy_gathers_with_tools_that_only_read(plan):
    answer = await plan("Who keeps birds?", steps(READ), files=NOTE, strategy="tot-depth")
    args = answer.plan.steps[-1].args
    assert (tools_of(answer), args["method"], args["search"]) == (["read_file", "reason"], "tot", "depth")
    assert "{{note}}" in args["context"] and "write_file(" not in plan.replies.calls[0].messages[0].content


async def test_with_no_files_it_reasons_at_once_and_the_loop_goes_on(plan):
    answer = await plan("Explain tides", strategy="critique")
    assert answer.plan.steps[0].args == {"question": "Explain tides", "method": "cot", "critique": True}
    assert (answer.final, plan.replies.calls) == (False, [])


async def test_parts_become_child_tasks_as_written_and_a_finished_one_is_kept(plan):
    split = {"wanted": [{"make": "a.md"}], "parts": ["Owls in b.md", "Larks"]}
    first = await plan("Compare birds", split, files=NOTE, strategy="hierarchical")
    assert [each.objective for each in first.plan.steps] == split["parts"]
    assert (first.final, first.wanted) == (False, [MAKE])
    fields = {"plan": first.plan, "planned_by": first.strategy, "results": {"part2": Content(text="Small")}}
    fields |= {"reason": "comment", "comments": ["Crows, not owls"], "strategy": "hierarchical"}
    second = await plan("Compare birds", split | {"parts": ["Larks", "Crows"]}, **fields)
    assert [(each.id, each.objective) for each in second.plan.steps] == [("part2", "Larks"), ("part22", "Crows")]


async def test_a_goal_with_one_part_gets_one_plan_and_a_warning(plan):
    answer = await plan(
        "Greet me", {"wanted": [{"tell": "hi"}], "parts": ["Greet"]}, steps(ASK), strategy="hierarchical"
    )
    assert tools_of(answer) == ["ask"] and "not split" in answer.warnings[0]


async def test_alternatives_differ_in_their_tools_and_a_shortfall_is_said(plan):
    answer = await plan("Why is the sea salty?", steps(ASK), alternatives=3)
    assert [tools_of(option) for option in answer.options] == [["ask"], ["reason"]]
    assert "2 of 3" in answer.warnings[0]
