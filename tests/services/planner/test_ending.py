"""How the loop ends a task: the outcome follows from what was done, whatever the model claims."""

import pytest

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import Content
from planloop_contracts.jobs import Failure
from planloop_planner.loop import next_turn
from planloop_runtime.inference.profiles import LARGE, SMALL
from tests.support.planning import after, job_of, step, steps
from tests.support.replies import Replies

FILES = {"pets.csv": "name,kg\nRex,30\nTom,4\n"}
QUERY = step("q", "query_table", path="pets.csv", question="Mean weight?")
SAVE = step("s", "save_table", path="out.csv", table="{{q}}")
TELL, MAKE = {"kind": "tell", "what": "the mean"}, {"kind": "make", "what": "out.csv"}
both_profiles = pytest.mark.parametrize("profile", [SMALL, LARGE], ids=lambda profile: profile.name)


async def ending(tmp_path, *replies, result="17.3333", profile=SMALL, **fields):
    scripted = Replies(*replies, profile=profile)
    job = job_of(tmp_path, "Mean weight? Save it as out.csv", scripted, FILES, **after((QUERY, result)) | fields)
    return await next_turn(job), scripted


@both_profiles
async def test_an_answer_may_round_and_quote_results(tmp_path, profile):
    answered, replies = await ending(tmp_path, {"answer": "Im Mittel 17,3 kg ({{q}})."}, profile=profile)
    assert (answered.answer, answered.outcome, answered.warnings) == ("Im Mittel 17,3 kg (17.3333).", "done", [])
    assert "{{q}} = 17.3333" in replies.questions[0]


@both_profiles
async def test_a_figure_from_nowhere_is_asked_about_and_then_warned_of(tmp_path, profile):
    answered, replies = await ending(tmp_path, {"answer": "It is 19 kg."}, profile=profile)
    assert len(replies.calls) == 2 and "19" in answered.warnings[0]
    answered, _ = await ending(tmp_path, {"answer": "It is 19 kg."}, {"answer": "It is 17 kg."}, profile=profile)
    assert (answered.answer, answered.warnings) == ("It is 17 kg.", [])


async def test_a_small_model_can_go_on_from_the_closing_question(tmp_path):
    planned, replies = await ending(tmp_path, {"more": "save it"}, steps(SAVE))
    assert [each.id for each in planned.plan.steps] == ["s"] and "Still to do: save it" in replies.questions[1]


async def test_results_are_still_told_where_the_model_can_only_repeat_its_steps(tmp_path):
    answered, _ = await ending(tmp_path, {"more": "save it"}, *[steps(QUERY)] * 3, {"answer": "It is 17 kg."})
    assert (answered.outcome, answered.answer, answered.left) == ("partial", "It is 17 kg.", ["save it"])


async def test_a_result_that_was_found_does_not_end_as_not_in_the_files(tmp_path):
    replies = {"more": "the mean"}, {"not_in_files": "No mean."}, {"answer": "It is 17 kg."}
    answered, _ = await ending(tmp_path, *replies)
    assert (answered.outcome, answered.answer) == ("done", "It is 17 kg.") and "not sure" in answered.warnings[0]


async def test_an_answer_that_tells_only_some_of_a_list_is_doubted(tmp_path):
    asked = after((step("q", "query_table", path="pets.csv", question="Which pets?"), "Rex\nTom\nRex"))
    replies = Replies({"answer": "Rex is one."}, {"answer": "They are Tom and Rex."})
    answered = await next_turn(job_of(tmp_path, "Which pets?", replies, FILES, **asked))
    assert (answered.answer, answered.warnings) == ("They are Tom and Rex.", []) and "out Tom" in replies.questions[1]


async def test_a_small_model_may_not_give_up_over_one_wrong_argument(tmp_path):
    error = {"code": "bad_arguments", "message": "no such sheet"}
    failed = {"reason": "failed", "failures": [Failure(step=SAVE | {"args": {"path": "x.csv"}}, error=error)]}
    planned, _ = await ending(tmp_path, {"cannot": "No such sheet."}, steps(SAVE), **failed)
    assert planned.plan.steps[-1].args["path"] == "out.csv"


async def test_a_file_that_was_wanted_and_not_made_is_never_plain_done(tmp_path):
    claim = {"answer": "I saved it."}
    answered, replies = await ending(tmp_path, claim, wanted=[TELL, MAKE])
    assert (answered.outcome, answered.left) == ("partial", ["make out.csv"])
    assert "Still to do: make out.csv" in replies.questions[0]
    assert (await ending(tmp_path, claim, wanted=[MAKE]))[0].outcome == "not_done"
    assert (await ending(tmp_path, claim, wanted=[MAKE], changed={"q": ["other.csv"]}))[0].outcome == "partial"
    assert (await ending(tmp_path, claim, wanted=[MAKE], changed={"q": ["out.csv"]}))[0].outcome == "done"


@both_profiles
async def test_where_nothing_was_found_no_answer_is_taken(tmp_path, profile):
    nothing = Content(text="The files do not say: no rows match.", nothing=True)
    replies = {"answer": "It is 0."}, {"not_in_files": "No pet matches."}
    answered, _ = await ending(tmp_path, *replies, result=nothing, profile=profile)
    assert (answered.outcome, answered.answer) == ("not_in_files", "No pet matches.")


async def test_giving_up_is_not_done_unless_files_have_changed(tmp_path):
    reply = {"cannot": "There is no mail tool."}
    assert (await ending(tmp_path, reply, profile=LARGE))[0].outcome == "not_done"
    answered, _ = await ending(tmp_path, reply, profile=LARGE, changed={"q": ["out.csv"]})
    assert (answered.outcome, answered.left) == ("partial", ["There is no mail tool."])


async def test_a_question_waits_for_a_person_or_else_ends_the_task(tmp_path):
    planned, _ = await ending(tmp_path, {"question": "Which {{year}}?"}, profile=LARGE)
    assert [(each.tool, each.args) for each in planned.plan.steps] == [("ask_user", {"question": r"Which \{{year}}?"})]
    answered, _ = await ending(tmp_path, {"question": "Which year?"}, profile=LARGE, attended=False)
    assert (answered.outcome, answered.answer) == ("question", "Which year?")


async def test_the_last_turn_can_only_end(tmp_path):
    with pytest.raises(PlanloopError, match="must have one of the keys answer"):
        await ending(tmp_path, steps(SAVE), profile=LARGE, continuations_left=0)


async def test_an_answer_that_must_pass_a_check_is_a_step(tmp_path):
    planned, _ = await ending(tmp_path, {"answer": "It is {{q}}."}, checked=True)
    assert planned.final and [(s.tool, s.args) for s in planned.plan.steps] == [("echo", {"text": "It is {{q}}."})]


async def test_an_answer_that_opened_no_file_says_so(tmp_path):
    answered = await next_turn(job_of(tmp_path, "Who is Rex?", Replies({"answer": "A king."}, profile=LARGE), FILES))
    assert "No file was opened" in answered.warnings[0]


async def test_an_answer_straight_after_a_failure_is_doubted(tmp_path):
    failure = Failure(step=SAVE, error={"code": "http_error", "message": "503"})
    answered, _ = await ending(tmp_path, {"answer": "Sent."}, reason="failed", failures=[failure])
    assert "A step failed" in answered.warnings[0]


async def test_a_file_that_was_saved_as_it_already_stood_is_delivered(tmp_path):
    fields = after((QUERY, "17"), (SAVE, "Saved")) | {"wanted": [MAKE]}
    job = job_of(tmp_path, "Save out.csv", Replies({"answer": "Saved."}), FILES | {"out.csv": "17"}, **fields)
    assert (await next_turn(job)).outcome == "done"


async def test_a_persons_reply_becomes_part_of_the_goal(tmp_path):
    fields = after((step("u", "ask_user", question="Which kind?"), "Cats"))
    job = job_of(tmp_path, "Mean weight?", Replies(steps(step("a", "ask", prompt="{{goal}}"))), **fields)
    assert (await next_turn(job)).plan.steps[0].args == {"prompt": "Mean weight?\nWhich kind? Cats"}


async def test_a_last_step_that_gets_the_goal_without_the_results_is_doubted(tmp_path):
    planned, _ = await ending(tmp_path, {"more": "explain it"}, steps(step("a", "ask", prompt="{{goal}}")))
    assert "made up" in planned.warnings[0]


async def test_a_saved_text_for_which_no_file_was_opened_says_so(tmp_path):
    done = (step("t", "ask", prompt="A note"), "Hi"), (step("w", "write_file", path="a.md", text="{{t}}"), "Wrote")
    answered = await next_turn(job_of(tmp_path, "A note", Replies({"answer": "Saved."}), FILES, **after(*done)))
    assert "No file was opened" in answered.warnings[0]


async def test_a_small_model_names_the_goals_language_before_it_answers(tmp_path):
    answered, replies = await ending(tmp_path, {"language": "German", "answer": "Im Mittel 17,3 kg."})
    assert answered.answer == "Im Mittel 17,3 kg."
    assert [next(iter(form["properties"])) for form in replies.calls[0].json_schema["anyOf"]] == ["language"] * 2


async def test_the_start_of_a_long_file_is_no_ground_for_an_answer(tmp_path):
    files, search = {"spec.txt": "A line.\n" * 2000}, step("q", "query_texts", question="{{goal}}")
    read = after((step("r", "read_file", path="spec.txt"), files["spec.txt"]))
    guess, quoted = {"language": "English", "answer": "It is red."}, {"language": "English", "answer": "{{r}}"}
    planned = await next_turn(job_of(tmp_path, "What colour is it?", Replies(guess, steps(search)), files, **read))
    assert [each.tool for each in planned.plan.steps] == ["query_texts"]
    ended = await next_turn(job_of(tmp_path, "What colour?", Replies(guess), files, **read | {"continuations_left": 0}))
    assert "only the start" in ended.warnings[0]
    assert not (await next_turn(job_of(tmp_path, "Show it", Replies(quoted), files, **read))).warnings
