"""A task's outcome, what its answer rests on, and what a step may not write."""

import pytest

from planloop_contracts import events as e
from planloop_contracts.content import Content
from planloop_contracts.jobs import Answered, StepOutput
from planloop_contracts.task import Evidence, Source
from tests.support.core import World, error, output, step

NOTHING = StepOutput(result=Content(text="The files do not say.", nothing=True), warnings=["It looked in vain."])


def found(text, path, *, evidence=True, **fields):
    proof = [Evidence(files=[path], query=text)] * evidence
    return StepOutput(result=Content(text=text), sources=[Source(path=path)], evidence=proof, **fields)


def turn(task, action, outcome):
    task.plan(action, final=False)
    task.do(action["id"], outcome)


def end(task, **answered):
    task.do(kind="plan", outcome=Answered(**answered))
    return task.view


def test_a_goal_that_was_not_done_fails_with_the_reason():
    view = end(World().submit(), answer="I cannot print.", outcome="not_done", left=["the printout"])
    assert (view.status, view.outcome, view.left) == ("failed", "not_done", ["the printout"])
    assert (view.error.code, view.error.message) == ("not_done", "I cannot print.")


def test_a_supplied_plan_that_went_on_after_a_failure_is_done_in_part_and_a_schedule_says_so():
    task = World().submit(step("a", title="Fetch the rates", on_error="continue"), step("b"), schedule="nightly")
    task.do("a", error())
    task.do("b")
    (result,), (note,) = task.events(e.PlanResultEvent), task.events(e.Notification)
    assert (task.view.outcome, task.view.left) == (result.outcome, result.left) == ("partial", ["Fetch the rates"])
    assert note.message == "Done in part. Not done: Fetch the rates.\ndone"


@pytest.mark.parametrize("last", [step("c", "write", path="new", text="{{b}}"), step("c", "send", text="{{b}}")])
def test_nothing_reaches_no_file_and_goes_nowhere_even_through_another_step(last):
    task = World().submit(step("a", "read", path="notes"), step("b", "ask", text="Word this: {{a}}"), last)
    task.do("a", NOTHING)
    assert [event.step_id for event in task.events(e.StepEvent)] == ["a"]
    view = task.view
    assert (view.outcome, view.answer, view.left, view.files) == ("not_in_files", NOTHING.result.text, ["step c"], [])


def test_a_step_with_something_else_to_go_on_runs_unless_it_writes():
    both = "{{a}} {{b}}"
    task = World().submit(step("a"), step("b"), step("c", "write", path="new", text=both), step("d", "ask", text=both))
    task.do("a", NOTHING)
    task.do("b")
    task.do("d")
    assert (task.view.outcome, task.view.left, task.view.files) == ("partial", ["step c"], [])


def test_nothing_gives_no_typed_output():
    task = World().submit(step("a"), output_schema={"type": "object"})
    task.do("a", NOTHING)
    assert (task.view.error.code, task.view.outcome, task.view.output) == ("output_mismatch", "not_in_files", None)


@pytest.mark.parametrize(
    ("answered", "outcome", "left"),
    [
        ({"outcome": "partial", "left": ["the chart"]}, "partial", ["the chart"]),
        ({"outcome": "not_in_files"}, "not_in_files", []),
        ({"outcome": "question"}, "question", []),
    ],
)
def test_a_childs_outcome_reaches_its_parent(answered, outcome, left):
    parent = World().submit(step("part", objective="look"))
    end(parent.child, answer="So it is.", **answered)
    assert (parent.view.outcome, parent.view.left) == (outcome, left)


def test_one_child_of_two_that_found_nothing_leaves_its_part():
    parent = World().submit(step("part", objective="Find the rate"), step("rest"))
    end(parent.child, answer="It is not there.", outcome="not_in_files")
    parent.do("rest")
    assert (parent.view.outcome, parent.view.left) == ("partial", ["Find the rate"])


def test_what_a_later_turn_did_better_leaves_nothing_on_the_answer():
    task = World().submit()
    turn(task, step("a", on_error="continue"), error())
    turn(task, step("b"), NOTHING)
    turn(task, step("c", text="c"), found("look", "x.csv", evidence=False, warnings=["Only its start was read."]))
    turn(task, step("d", text="d"), found("SELECT 1", "x.csv"))
    view = end(task, answer="It is 1.")
    assert (view.outcome, view.warnings, [each.query for each in view.evidence]) == ("done", [], ["SELECT 1"])
    assert [each.id for each in view.steps if each.superseded] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("second", "answer", "stays"),
    [
        (found("SELECT 2", "x.csv"), None, False),
        (found("SELECT 2", "x.csv"), "1, and 2", True),
        (output("Saved.", changes={"new": "1"}), None, True),
    ],
)
def test_a_doubt_stays_wherever_the_answer_or_a_file_may_rest_on_its_result(second, answer, stays):
    task = World().submit()
    turn(task, step("a"), found("SELECT 1", "x.csv", warnings=["Blanks were left out."]))
    turn(task, step("b", "python"), second)
    assert end(task, answer=answer).warnings == ["Blanks were left out."] * stays


@pytest.mark.parametrize(("read", "code"), [("other", "unread_overwrite"), ("old", None)])
def test_generated_code_may_replace_a_file_only_once_a_step_has_read_it(read, code):
    task = World().submit(files=["old", "other"], yes=True)
    turn(task, step("a", "read", path=read), found("text", read, evidence=False))
    turn(task, step("b", "python"), output(changes={"old": "new"}).model_copy(update={"replaced": ["old"]}))
    failed = task.view.steps[1].error
    assert (failed and failed.code, bool(task.view.files)) == (code, code is None)


def test_supplied_code_replaces_what_it_likes():
    task = World().submit(step("a", "python"), files=["old"])
    task.do("a", output(changes={"old": "new"}).model_copy(update={"replaced": ["old"]}))
    assert task.status == "completed"
