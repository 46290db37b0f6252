"""Plans that grow, the planner's own answers, alternatives and drafts."""

import pytest

from planloop_contracts import commands as c
from planloop_contracts import events as e
from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Alternatives, Answered, Diagnosed
from tests.support.core import World, error, output, planned, step


def act(task, action, result="done"):
    told = task.plan(action, final=False)
    task.do(action["id"], output(result))
    return told.request


def test_steps_are_appended_until_the_planner_answers_and_none_runs_twice():
    task = World().submit()
    act(task, step("a"), "one")
    task.plan(step("b", on_error="continue"), final=False)
    task.do("b", error())
    request = act(task, step("c", text="{{a}}"))
    assert (request.reason, request.results["a"].text, request.errors["b"].code) == ("continue", "one", "tool_error")
    assert (task.view.progress.todo, task.view.progress.facts[0]) == (["Plan what comes next"], "a (echo): one")
    task.do(kind="plan", outcome=Answered(answer="It is one."))
    assert (task.view.answer, task.view.final, len(task.events(e.StepEvent))) == ("It is one.", False, 3)


def test_an_answer_after_a_comment_skips_the_steps_that_have_not_run():
    task = World().submit(autonomy=2)
    task.plan(step("save", "write", path="report.md"))
    task.reject(comment="just tell me")
    task.do(kind="plan", outcome=Answered(answer="It is 4."))
    assert (task.view.answer, task.view.files, task.view.steps[0].status) == ("It is 4.", [], "skipped")


def test_an_answer_after_rejected_changes_takes_them_back():
    task = World().submit(autonomy=3, files=["old.txt"])
    task.plan(step("a", "write", path="old.txt"))
    task.do("a", output(changes={"old.txt": "new"}))
    task.reject(comment="leave it")
    task.do(kind="plan", outcome=Answered(answer="I left it."))
    assert (task.status, task.view.files) == ("completed", [])


def test_an_answer_after_a_failure_is_the_last_result_that_there_is():
    task = World(reflexion=False).submit()
    task.plan(step("a", "write", path="new"), step("b"), step("c", text="{{b}}"), final=False)
    task.do("a", output("one", changes={"new": "x"}))
    task.do("b", error())
    told = task.do(kind="plan", outcome=Answered(outcome="partial", left=["the chart"])).request
    assert (told.changed, told.attended) == ({"a": ["new"]}, False)
    assert (task.view.answer, task.view.outcome, task.view.left) == ("one", "partial", ["the chart"])


def test_the_planners_answer_must_pass_the_goals_check():
    task = World().submit(check={"contains": "42"})
    assert task.do(kind="plan", outcome=Answered(answer="41")).request.checked
    assert task.do(kind="check", outcome=error("check_failed")).request.result.text == "41"
    assert task.view.error.code == "check_failed"


@pytest.mark.parametrize(
    ("texts", "code"), [("aaa", "stalled"), ("ababa", "stalled"), ("abcdefg", "continuation_limit")]
)
def test_a_planner_that_never_ends_is_stopped_and_told_why(texts, code):
    task = World(max_continuations=5).submit()
    for number, text in enumerate(texts):
        task.plan(step(f"s{number}", text=text), final=False)
        if not task.status.ended:
            task.do(f"s{number}")
    assert task.view.error.code == code


def test_an_appended_step_cannot_repeat_a_call_that_is_not_repeatable():
    task = World().submit()
    act(task, step("a", "send", text="hello"))
    task.plan(step("b", "send", text="hello"), final=False)
    assert task.view.steps[1].error.code == "already_ran"


def test_one_approval_covers_later_turns_that_read_compute_or_make_new_files():
    task = World(reflexion=False).submit(autonomy=2, files=["notes"])
    task.plan(step("a", "read", path="notes"), final=False)
    assert task.request.more_to_plan and not task.claim("a")
    task.approve()
    task.do("a")
    task.plan(step("b", "python"), final=False)
    task.do("b", error())
    task.plan(step("a", "read", path="notes"), step("c", "python", text="{{a}}"), final=False)
    task.do("c", output(changes={"any name.txt": "new"}))
    task.do(kind="plan", outcome=Answered())
    assert (task.status, task.view.approved_by, len(task.events(e.ApprovalRequested))) == ("completed", "human", 1)


@pytest.mark.parametrize(
    ("later", "kind", "concerns"),
    [
        (step("b", "read", path="secret"), "plan", ["protected"]),
        (step("b", "send"), "plan", ["outside"]),
        (step("b", confirm=True), "step", ["confirm"]),
    ],
)
def test_what_is_critical_in_a_later_turn_still_asks(later, kind, concerns):
    task = World(protected=["secret"]).submit(autonomy=2, files=["secret"])
    task.plan(step("a"), final=False)
    task.approve()
    task.do("a")
    task.plan(later, final=False)
    assert (task.request.kind, task.concerns, task.claim("b")) == (kind, concerns, None)


def test_a_later_overwrite_asks_with_its_diff_and_a_comment_asks_again():
    task = World().submit(autonomy=2, files=["old"])
    task.plan(step("a"), final=False)
    task.approve()
    task.do("a")
    task.plan(step("b", "write", path="old"), final=False)
    task.do("b", output(changes={"old": "new"}))
    task.do(kind="plan", outcome=Answered())
    assert (task.request.kind, task.concerns) == ("changes", ["overwrite"])
    task.reject(comment="another name")
    task.plan(step("c", "write", path="new"), final=False)
    assert task.status == "pending_approval"


def test_the_approval_reaches_child_tasks():
    parent = World().submit(step("part", objective="look"), autonomy=2)
    parent.approve()
    parent.child.plan(step("a", "read", path="notes"))
    assert parent.child.status == "executing"


@pytest.mark.parametrize(("edited", "final"), [(step("a", "read", path="other"), False), (step("a", "ask"), True)])
def test_the_planner_adds_to_an_edited_plan_only_if_that_ends_by_looking(edited, final):
    task = World().submit(autonomy=2)
    task.plan(step("a", "read", path="notes"), step("b", "write", path="new"), final=False)
    task.edit(edited)
    assert task.view.final == final


def test_a_fork_of_a_growing_plan_goes_on_growing():
    task = World().submit()
    task.plan(step("a"), final=False, strategy="any")
    task.do("a")
    request = task.fork().plan(step("b")).request
    assert (request.reason, request.planned_by, list(request.results)) == ("continue", "any", ["a"])


OPTIONS = Alternatives(
    options=[
        planned(step("a", "write", path="old.txt", expected_seconds=5)),
        planned(step("a", expected_seconds=9), step("b", expected_seconds=9)),
        planned(step("a", expected_seconds=1), step("b", "send", text="{{a}}", expected_seconds=1)),
    ]
)


@pytest.mark.parametrize(("choose", "chosen"), [(None, 2), ("fastest", 3), ("simplest", 1)])
def test_a_policy_chooses_among_alternatives(choose, chosen):
    task = World().submit(alternatives=3, choose=choose, autonomy=2, files=["old.txt"])
    task.do(kind="plan", outcome=OPTIONS)
    table = [(each.seconds, each.approvals, each.risk, each.steps) for each in task.request.alternatives]
    assert table == [(5, 1, "medium", 1), (18, 1, "low", 2), (2, 2, "high", 2)]
    assert (task.view.chosen, task.view.plan) == (chosen, OPTIONS.options[chosen - 1].plan)


def test_a_person_chooses_and_the_approval_covers_just_that_alternative():
    task = World(choose_plan="person").submit(alternatives=3, autonomy=3, files=["old.txt"])
    task.do(kind="plan", outcome=OPTIONS)
    request = task.request
    with pytest.raises(PlanloopError, match="alternatives 1 to 3"):
        task.approve(choice=4)
    task.approve(choice=1)
    with pytest.raises(PlanloopError, match="not pending"):
        task.approve(request, choice=3)
    (granted,) = task.events(e.ApprovalGranted)
    assert (granted.request.chosen, granted.request.plan_version) == (1, 2)
    task.do("a", output(changes={"old.txt": "new"}))
    assert (task.request.kind, task.request.step_id) == ("changes", None)


def test_a_draft_runs_and_asks_nothing_until_it_is_resumed():
    task = World().submit(draft=True, yes=True, autonomy=2)
    task.plan(step("a"))
    assert (task.status, task.claim("a"), task.view.approved_by) == ("draft", None, None)
    task.command(c.Resume)
    task.do("a")
    assert task.status == "completed"


@pytest.mark.parametrize("reflexion", [True, False])
def test_a_retry_carries_the_last_attempt_unless_reflexion_is_off(reflexion):
    task = World(reflexion=reflexion).submit(step("a", retries=1, check={"contains": "42"}, on_error="replan"))
    for text in ("40", "41"):
        told = task.do("a", output(text)).request
        task.do("a", error("check_failed"), "check")
    assert [(s.result, s.error.code) for s in told.setbacks] == [("40", "check_failed")] * reflexion
    if reflexion:
        task.do(kind="diagnose", outcome=Diagnosed(diagnosis="Add one."))
    (failure,) = task.plan(step("b")).request.failures
    assert (failure.result, failure.diagnosis) == ("41", "Add one." if reflexion else None)
