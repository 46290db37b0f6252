"""Each strategy's answers to the ledger, on scripted replies."""

import pytest

from planloop_contracts.base import PlanloopError, Problem
from planloop_contracts.content import Content
from planloop_contracts.estimates import History, Typical
from planloop_contracts.jobs import Answered, Failure, PlanRequest
from planloop_contracts.plan import NOT_BLANK, Check, parse_plan
from planloop_contracts.validation import validate_plan
from planloop_executor.tools.builtin import TOOLS
from planloop_executor.tools.reasoning.reason import reason
from planloop_executor.tools.reasoning.write_code import write_code
from planloop_planner import strategies
from planloop_planner.case import Case
from planloop_planner.finishing import finished
from tests.support.planning import step, steps
from tests.support.replies import Replies
from tests.support.steps import make_step

SPECS = {tool.spec.name: tool.spec for tool in (*TOOLS, reason, write_code)}
NOTE = {"note.md": "Ada has 12 hens."}
READ = step("step1", "read_file", path="note.md")
PROBLEM = "A tank holds 340 litres and loses 12 an hour. How much is left after 9 hours?"


@pytest.fixture
def ask_planner(tmp_path):
    async def ask(goal, *script, files=None, known=None, reflexion=True, **fields):
        context, replies = make_step(tmp_path, files), Replies(*script or ["unexpected"])
        usual = {"goal": goal, "project": "p", "reason": "new", "replans_left": 3, "continuations_left": 9}
        request = PlanRequest(**usual | fields, tools=list(SPECS.values()))
        settings = context.settings.model_copy(update={"reflexion": reflexion})
        case = Case(request, context.files, replies.model, settings, known=known)
        history = History(tools={"ask": Typical(runs=4, seconds=7.04)})
        ask.replies = replies
        answer = finished(await strategies.answer(case), case, history)
        if hasattr(answer, "plan") and request.reason != "continue":
            validate_plan(answer.plan, SPECS, (), settings)
        return answer

    return ask


def act(tool, **args):
    return {"thought": "So.", "action": {"tool": tool, "args": args}}


def after_reading(**fields):
    done = {"plan": parse_plan(steps(READ)), "results": {"step1": Content(text=NOTE["note.md"])}}
    return {"files": NOTE, "reason": "continue", "planned_by": "react"} | done | fields


def failing(answer, earlier=(), code="check_failed"):
    failure = Failure(step=answer.plan.steps[-1], error=Problem(code=code, message="wrong"), diagnosis="Count again.")
    return {"reason": "failed", "plan": answer.plan, "planned_by": answer.strategy, "failures": [*earlier, failure]}


def tools_of(answer):
    return [each.tool for each in answer.plan.steps]


@pytest.mark.parametrize(
    ("goal", "tool"),
    [(PROBLEM, "reason"), ("Write a Python function that doubles {{x}}, as in f(2) == 4", "write_code")],
)
async def test_auto_plans_a_word_problem_or_a_function_with_no_model_call(ask_planner, goal, tool):
    assert (tools_of(await ask_planner(goal)), ask_planner.replies.calls) == ([tool], [])


async def test_auto_reuses_a_known_plan_unless_it_is_no_longer_valid(ask_planner):
    assert (await ask_planner("Greet", known=parse_plan(steps(step("a", "ask", prompt="Hi"))))).strategy == "known"
    fresh = await ask_planner("Greet", steps(step("a", "ask", prompt="Hi")), known=parse_plan(steps(step("a", "gone"))))
    assert (fresh.strategy, len(ask_planner.replies.calls)) == ("direct", 1)


async def test_each_planned_step_gets_a_check_an_on_error_and_a_time(ask_planner):
    written = steps(step("t", "ask", prompt="{{goal}}"), step("w", "write_file", path="poem.md", text="{{t}}"))
    text, save = (await ask_planner("Write a poem to poem.md", written)).plan.steps
    assert (text.check, text.on_error, text.expected_seconds) == (NOT_BLANK, "replan", 7.0)
    assert save.check == Check(file="poem.md")


async def test_auto_climbs_to_dearer_methods_with_the_lesson_when_a_check_fails(ask_planner):
    answer, failures, methods = await ask_planner("Who is older?", steps(step("a", "ask", prompt="{{goal}}"))), [], []
    for _ in range(3):
        fields = failing(answer, failures)
        answer, failures = await ask_planner("Who is older?", **fields), fields["failures"]
        methods.append(answer.plan.steps[0].args["method"])
    assert methods == ["cot", "least-to-most", "tot"] and "Count again." in answer.plan.steps[0].args["lesson"]


async def test_auto_turns_to_react_when_a_corrected_step_fails_its_check_too(ask_planner):
    first = await ask_planner("Greet me", steps(step("a", "ask", prompt="Hi")))
    second = await ask_planner("Greet me", steps(step("a", "ask", prompt="Hello")), **(fields := failing(first)))
    third = await ask_planner("Greet me", act("ask", prompt="Hey"), **failing(second, fields["failures"]))
    assert (second.strategy, third.strategy, third.final) == ("direct", "react", False)


@pytest.mark.parametrize("reflexion", [True, False])
async def test_code_is_retried_with_its_lesson_or_else_plainly(ask_planner, reflexion):
    goal = "Write a Python function to add two numbers"
    first = await ask_planner(goal, reflexion=reflexion)
    (again,) = (await ask_planner(goal, reflexion=reflexion, **failing(first, code="examples_failed"))).plan.steps
    assert (first.plan.steps[0].retries, "lesson" in again.args) == ((0, True) if reflexion else (2, False))


async def test_a_reasoning_strategy_gathers_from_the_files_first(ask_planner):
    direct = steps(READ, step("a", "ask", prompt="{{goal}} {{step1}}"))
    answer = await ask_planner("Who in note.md keeps birds?", direct, files=NOTE, strategy="tot-depth")
    args = answer.plan.steps[-1].args
    assert (tools_of(answer), args["method"], args["search"]) == (["read_file", "reason"], "tot", "depth")
    assert "{{step1}}" in args["context"]


async def test_reasoning_for_a_file_still_writes_its_text(ask_planner):
    direct = steps(step("a", "ask", prompt="{{goal}}"), step("w", "write_file", path="why.md", text="{{a}}"))
    answer = await ask_planner("Explain tides and save it to why.md", direct, strategy="cot")
    assert tools_of(answer) == ["reason", "ask", "write_file"] and "reasoned" in answer.plan.steps[1].steps_read()


async def test_reasoning_on_notes_gets_their_passages_and_not_an_answer(ask_planner):
    direct, files = steps(step("a", "query_texts", question="{{goal}}")), NOTE | {"eggs.md": "A hen lays 5 a week."}
    answer = await ask_planner("How many eggs does Ada get?", direct, files=files, strategy="cot")
    assert tools_of(answer) == ["search", "reason"] and answer.plan.steps[1].steps_read() == ["a"]


async def test_a_goal_with_one_part_gets_one_plan_and_a_warning(ask_planner):
    script = {"parts": ["Greet me"]}, steps(step("a", "ask", prompt="Hi"))
    answer = await ask_planner("Greet me", *script, strategy="hierarchical")
    assert tools_of(answer) == ["ask"] and "not split" in answer.warnings[0]


@pytest.mark.parametrize(("goal", "read"), [("", "returns.md"), (", going by delivery.md", "delivery.md")])
async def test_a_part_reads_the_text_that_fits_it_unless_the_goal_names_one(ask_planner, goal, read):
    files = {"delivery.md": "Vans go out on Fridays.", "returns.md": "Goods can be returned within 21 days."}
    parts = {"parts": ["Why is the sea salty?", "Find the return period in delivery.md"]}
    goal = f"Say why the sea is salty, and the return period{goal}"
    answer = await ask_planner(goal, parts, files=files, strategy="hierarchical")
    assert answer.plan.steps[1].objective == f"Find the return period in {read}"


async def test_alternatives_differ_in_their_tools_and_a_shortfall_is_said(ask_planner):
    answer = await ask_planner("Why is the sea salty?", steps(step("a", "ask", prompt="{{goal}}")), alternatives=3)
    assert [tools_of(option) for option in answer.options] == [["ask"], ["reason"]]
    assert "2 of 3" in answer.warnings[0]


@pytest.mark.parametrize(
    ("said", "answer", "doubted"), [("{{step1}}", None, False), ("12 hens", "12 hens", False), ("13", "13", True)]
)
async def test_react_ends_with_an_answer_and_doubts_a_figure_from_nowhere(ask_planner, said, answer, doubted):
    ending = await ask_planner("How many hens?", act("finish", answer=said), **after_reading())
    assert isinstance(ending, Answered) and (ending.answer, bool(ending.warnings)) == (answer, doubted)


async def test_an_answer_that_must_pass_a_check_is_a_final_step(ask_planner):
    ending = await ask_planner("How many hens?", act("finish", answer="12"), **after_reading(checked=True))
    assert (tools_of(ending), ending.final) == (["echo"], True)


async def test_an_invented_observation_is_dropped_and_a_claimed_file_must_be_written(ask_planner):
    claim = act("finish", answer="I wrote hens.txt.")
    write = act("write_file", path="hens.txt", text="12") | {"observation": "Written!", "answer": "Done."}
    answer = await ask_planner("Count the hens and save that to hens.txt", claim, write, **after_reading())
    assert (tools_of(answer), answer.final, answer.plan.steps[0].needs) == (["write_file"], False, ["step1"])
    assert "not written yet" in ask_planner.replies.questions[1]


@pytest.mark.parametrize(
    ("reply", "code"), [(act("read_file", path="note.md"), "stalled"), (act("give_up", reason="No way"), "no_plan")]
)
async def test_react_stops_on_repeats_or_by_giving_up(ask_planner, reply, code):
    with pytest.raises(PlanloopError) as stop:
        await ask_planner("How many hens?", reply, **after_reading())
    assert stop.value.code == code
