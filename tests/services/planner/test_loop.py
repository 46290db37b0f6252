"""The loop's turns of steps: they stay as written, and checks only refuse or doubt them."""

import json

import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Failure
from planloop_contracts.plan import parse_plan
from planloop_contracts.references import fill
from planloop_contracts.schemas import violation
from planloop_planner.loop import DIRECT, REACT, next_turn
from planloop_runtime.inference.client import Reply
from planloop_runtime.inference.profiles import LARGE, SMALL
from tests.support.pet_folder import ASK, FILES, QUERY, READ, actions
from tests.support.planning import after, job_of, step, steps
from tests.support.replies import Replies

RIGHT_PLANS = {
    "Write a reply to complaint.txt": [
        READ,
        step("t", "ask", prompt="Reply to this: {{r}}"),
        step("w", "write_file", path="reply.txt", text="{{t}}"),
    ],
    "Find the heaviest pet and suggest three ways to slim it": [QUERY, step("t", "ask", prompt="Slim {{q}} how?")],
    "Sort names.txt, leaving the duplicates in": [
        step("c", "clean_list", path="names.txt", actions=["sort"]),
        step("s", "save_table", path="names.txt", table="{{c}}"),
    ],
    "Do not fix anything, just explain why the tests fail": [step("t", "shell", command="pytest", may_fail=True)],
    "Run a linear regression on the weights": [step("p", "python", code="print({'slope': 1})")],
    "Сколько весит Rex?": [step("q", "query_table", path="pets.csv", question="Вес Rex")],
    "Rename the list, then count it": [
        step("m", "move_file", path="names.txt", to="all.txt"),
        step("n", "read_file", path="all.txt"),
    ],
}


@pytest.mark.parametrize("profile", [SMALL, LARGE], ids=lambda profile: profile.name)
@pytest.mark.parametrize("goal", RIGHT_PLANS)
async def test_a_right_plan_keeps_its_steps(tmp_path, goal, profile):
    replies = Replies(steps(*RIGHT_PLANS[goal]), profile=profile)
    planned = await next_turn(job_of(tmp_path, goal, replies, FILES))
    assert (actions(planned), planned.warnings, len(replies.calls)) == (RIGHT_PLANS[goal], [], 1)


async def test_a_large_model_gets_no_examples_and_may_answer_at_once(tmp_path):
    replies = Replies({"answer": "Hello."}, profile=LARGE)
    assert (await next_turn(job_of(tmp_path, "Greet me", replies))).answer == "Hello."
    assert len(replies.calls[0].messages) == 2


async def test_steps_come_after_earlier_effects_and_readings_run_side_by_side(tmp_path):
    written = [QUERY, READ, step("p", "python", code="open('x', 'w')"), step("x", "read_file", path="x")]
    planned = await next_turn(job_of(tmp_path, "Go", Replies(steps(*written)), FILES))
    assert planned.plan.dependencies() == {"q": [], "r": [], "p": [], "x": ["p"]}


async def test_only_a_step_that_answers_the_whole_goal_in_prose_is_final(tmp_path):
    for written, final in ((ASK, True), (step("a", "ask", prompt="A part"), False), (QUERY, False)):
        assert (await next_turn(job_of(tmp_path, "Why?", Replies(steps(written)), FILES))).final == final
    assert (await next_turn(job_of(tmp_path, "Why?", Replies(steps(QUERY)), FILES), DIRECT)).final


async def test_react_takes_one_step_a_turn(tmp_path):
    planned = await next_turn(job_of(tmp_path, "Go", Replies(steps(QUERY, READ), steps(READ)), FILES), REACT)
    assert (actions(planned), planned.strategy) == ([READ], "react")


async def test_ids_that_are_taken_are_renamed_with_their_references(tmp_path):
    written = steps(step("q", "ask", prompt="{{q}}"), step("merge", "ask", prompt="{{q}}!"))
    job = job_of(tmp_path, "Go", Replies(written, profile=LARGE), FILES, **after((QUERY, "Rex")))
    planned = await next_turn(job)
    assert [(each.id, each.steps_read()) for each in planned.plan.steps] == [("q2", ["q"]), ("merge2", ["q2"])]


async def test_braces_in_the_goal_stay_text(tmp_path):
    goal = r"What do {{name}}, {{ a.b }}, {{a}}, {{inputs.x}} and \{{ mean?"
    planned = await next_turn(job_of(tmp_path, goal, Replies(steps(ASK))))
    assert fill(planned.plan.steps[0].args["prompt"], None) == goal


async def test_constraints_inputs_and_lessons_are_used(tmp_path):
    replies = Replies(steps(ASK))
    fields = {"constraints": ["In French."], "inputs": {"who": "Ada"}, "lessons": ["Keep it short."]}
    planned = await next_turn(job_of(tmp_path, "Greet them", replies, **fields))
    assert all(text in replies.questions[0] for text in ("In French.", "Ada", "Keep it short."))
    assert planned.plan.steps[0].args["prompt"] == "Greet them\nIn French.\nwho: {{inputs.who}}"


async def test_prose_a_cut_reply_and_an_unknown_tool_are_each_refused_by_name(tmp_path):
    replies = Replies("I wrote the file.", Reply(json.dumps(steps(ASK)), truncated=True), steps(step("a", "browse")))
    with pytest.raises(PlanloopError, match=r"expected JSON.*cut off.*unknown tool 'browse'") as refusal:
        await next_turn(job_of(tmp_path, "Say hello", replies))
    assert refusal.value.code == "no_plan" and "cut off" in replies.questions[2]
    assert replies.calls[0].messages[:-1] == replies.calls[2].messages[:-1]


@pytest.mark.parametrize(
    ("written", "finding"),
    [
        ([step("w", "write_file", path="complaint.txt", text="Sorry")], "would overwrite complaint.txt"),
        ([ASK, step("w", "write_file", path="./complaint.txt", text="{{a}}")], "would overwrite complaint.txt"),
        ([READ, step("s", "save_table", path="pets.csv", table="{{r}}")], "would overwrite pets.csv"),
        ([step("w", "write_file", path="docs/a.md", text="x")], "docs/a.md is read-only"),
        ([step("r", "read_file", path="complaints.txt")], "did you mean complaint.txt"),
        ([step("r", "grep", pattern="lead", path="letters/*.txt")], r"did you mean \*.txt"),
    ],
)
async def test_a_refused_plan_never_stands(tmp_path, written, finding):
    with pytest.raises(PlanloopError, match=finding):
        await next_turn(job_of(tmp_path, "Go", Replies(steps(*written)), FILES, read_only=["docs/**"]))


@pytest.mark.parametrize("saying", [{"replace": True}, {"append": True}])
async def test_a_step_may_say_outright_what_becomes_of_a_file(tmp_path, saying):
    written = step("w", "write_file", path="complaint.txt", text="New", **saying)
    assert actions(await next_turn(job_of(tmp_path, "Go", Replies(steps(written)), FILES))) == [written]


async def test_a_file_that_an_earlier_turn_read_may_be_rewritten(tmp_path):
    written = step("w", "write_file", path="complaint.txt", text="The lead snapped.")
    job = job_of(tmp_path, "Go", Replies(steps(written), profile=LARGE), FILES, **after((READ, "The lead broke.")))
    assert actions(await next_turn(job)) == [written]


async def test_a_missing_file_that_the_goal_names_is_not_made_up_or_swapped(tmp_path):
    replies = Replies(steps(step("q", "query_table", path="pet.csv", question="{{goal}}")))
    with pytest.raises(PlanloopError, match=r"the goal names pet\.csv.*did you mean pets\.csv"):
        await next_turn(job_of(tmp_path, "Sum the kg in pet.csv", replies, FILES))
    assert len(replies.calls) == 1


async def test_a_doubt_earns_one_more_try_and_then_stands_with_a_warning(tmp_path):
    written = [QUERY, step("w", "write_file", path="a.md", text="Fido weighs most.")]
    planned = await next_turn(job_of(tmp_path, "Go", replies := Replies(steps(*written)), FILES))
    assert (actions(planned), len(replies.calls)) == (written, 2)
    assert "does not see {{q}}" in replies.questions[1] and "made up" in planned.warnings[0]


async def test_after_a_failure_finished_steps_stay_and_the_failed_one_is_not_repeated(tmp_path):
    bad, good = step("p", "python", code="1/0"), step("p", "python", code="print(1)")
    plan = parse_plan(steps(QUERY, bad))
    failure = Failure(step=plan.steps[1], error={"code": "python_error", "message": "ZeroDivisionError"})
    fields = after((QUERY, "Rex")) | {"reason": "failed", "plan": plan, "failures": [failure]}
    planned = await next_turn(job_of(tmp_path, "Go", replies := Replies(steps(bad), steps(good)), FILES, **fields))
    assert actions(planned) == [QUERY, good] and "ZeroDivisionError" in replies.questions[0]


async def test_a_small_model_may_not_take_one_steps_error_for_files_that_hold_nothing(tmp_path):
    failure = Failure(step=parse_plan(steps(READ)).steps[0], error={"code": "no_file", "message": "It is gone"})
    fields = after((QUERY, "Rex")) | {"reason": "failed", "failures": [failure]}
    replies = Replies({"answer": "Rex", "left": ["the complaint"]})
    assert (await next_turn(job_of(tmp_path, "Heaviest pet?", replies, FILES, **fields))).outcome == "partial"
    assert violation({"not_in_files": "It is gone"}, replies.calls[0].json_schema)


async def test_an_error_that_a_guide_calls_final_ends_the_task_with_no_further_turn(tmp_path):
    plan = parse_plan(steps(step("f", "fix_code", problem="It fails")))
    failure = Failure(step=plan.steps[0], error={"code": "not_fixed", "message": "no change passed"})
    job = job_of(tmp_path, "Go", replies := Replies(steps(READ)), FILES, reason="failed", plan=plan, failures=[failure])
    ended = await next_turn(job)
    assert (ended.outcome, ended.answer, replies.calls) == ("not_done", "no change passed", [])


async def test_the_goals_words_do_not_decide_the_tools(tmp_path):
    replies = Replies(steps(QUERY))
    for goal in RIGHT_PLANS:
        await next_turn(job_of(tmp_path, goal, replies, FILES))
    first, *others = replies.calls
    assert all((call.json_schema, call.messages[:-1]) == (first.json_schema, first.messages[:-1]) for call in others)
    assert all(violation(steps(each), first.json_schema) for each in [step("a", "browse"), step("a", "echo", text="")])
    assert not violation({"wanted": [{"tell": "it"}]} | steps(step("p", "python", code="1")), first.json_schema)
