"""New plans after a failure, stalls, and budgets."""

from datetime import timedelta

import pytest

from planloop_contracts import events as e
from planloop_contracts.inference import CallSummary
from planloop_contracts.jobs import Checked, Diagnosed, Listed
from planloop_ledger.core.messages import CallMade, Reconsider
from tests.support.core import World, error, output, step


def replan(task, *steps):
    task.do(kind="diagnose", outcome=Diagnosed(diagnosis="try otherwise"))
    return task.plan(*steps).request


def test_a_new_plan_gets_the_diagnosis_and_keeps_finished_results():
    task = World().submit()
    task.plan(step("a", "send"), step("slow"), step("b", text="{{a}}"))
    task.do("a", output("sent"))
    slow = task.claim("slow")
    task.do("b", error())
    assert task.claim(kind="diagnose") is None
    slow.report()
    request = replan(task, step("a", "send"), step("slow"), step("c", text="{{a}}"))
    assert (request.failures[0].diagnosis, list(request.results)) == ("try otherwise", ["a", "slow"])
    assert task.do("c").request.results["a"].text == "sent"
    assert (task.status, len(task.events(e.ReplanEvent))) == ("completed", 1)


def test_a_new_plan_cannot_repeat_a_call_that_cannot_be_repeated():
    task = World().submit()
    task.plan(step("a", "send", text="hello"), step("b", needs="a"))
    task.do("a")
    task.do("b", error())
    replan(task, step("renamed", "send", text="hello", on_error="continue"), step("other", "send", text="bye"))
    assert task.view.steps[0].error.code == "already_ran"
    assert task.claim("other")


def test_a_failed_item_is_named_to_the_planner_and_finished_items_stay():
    task, each = World().submit(), step("each", for_each="*.csv", text="{{item}}")
    task.plan(each)
    task.do("each", Listed(items=["a.csv", "b.csv"]), kind="expand")
    task.do("each[0]")
    task.do("each[1]", error())
    (failure,) = replan(task, each | {"retries": 1}).failures
    assert (failure.step.id, failure.step.for_each, failure.error.message) == ("each", "*.csv", "item b.csv: it broke")
    assert task.steps == {"each": "running", "each[0]": "completed", "each[1]": "pending"}


def test_an_answer_that_fails_the_goals_check_is_made_anew():
    task = World().submit(check={"contains": "right"})
    task.plan(step("a"), step("b", text="one"))
    task.do("a")
    task.do("b", output("wrong"))
    task.do(kind="check", outcome=error("check_failed"))
    assert list(replan(task, step("a"), step("b", text="two")).results) == ["a"]
    task.do("b", output("right"))
    task.do(kind="check", outcome=Checked())
    assert task.view.answer == "right"


@pytest.mark.parametrize(
    ("actions", "errors", "limit", "code", "cause"),
    [
        ("aa", "12", 9, "stalled", "the same action failed again"),
        ("aba", "123", 9, "stalled", "it alternates"),
        ("abc", "111", 9, "stalled", "the same error"),
        ("abcd", "1234", 9, "stalled", "no progress"),
        ("ab", "12", 1, "replan_limit", "its 1 replans"),
    ],
)
def test_a_task_that_gets_nowhere_says_why_and_keeps_its_results(actions, errors, limit, code, cause):
    task = World().submit(budget={"replans": limit})
    task.plan(step("good"), step("bad", text=actions[0]))
    task.do("good", output("kept"))
    task.do("bad", error(message=errors[0]))
    for action, message in zip(actions[1:], errors[1:], strict=True):
        replan(task, step("good"), step("bad", text=action))
        task.do("bad", error(message=message))
    assert (task.view.error.code, task.view.steps[0].result) == (code, "kept")
    assert cause in task.view.error.message


def test_when_the_planner_gives_up_the_error_is_the_steps():
    task = World().submit()
    task.plan(step("a"))
    task.do("a", error("file_not_found"))
    task.do(kind="diagnose", outcome=error())
    task.do(kind="plan", outcome=error("gave_up"))
    assert task.view.error.code == "file_not_found"
    assert len(task.claim(kind="evaluate").assignment.request.failures) == 1


def test_the_step_budget_counts_running_steps_and_not_lost_attempts():
    task = World().submit(step("a"), step("b"), budget={"steps": 1})
    task.claim("a").expire()
    attempt = task.claim("a")
    assert (task.claim("b"), task.status) == (None, "executing")
    attempt.report()
    assert (task.claim("b"), task.view.error.code, task.steps["a"]) == (None, "budget_exceeded", "completed")


def test_the_time_budget_bounds_each_job_and_keeps_the_result_that_used_it_up():
    task = World().submit(step("a"), step("b"), step("c"), budget={"seconds": 10})
    task.do("a", seconds=6)
    assert task.do("b", seconds=5).seconds == 4
    assert (task.view.error.code, task.steps["b"]) == ("budget_exceeded", "completed")


@pytest.mark.parametrize("budget", [{"tokens": 150}, {"money": 1.5}])
def test_each_model_call_counts_once(budget):
    task = (world := World()).submit(step("a", "ask"), budget=budget)
    call = {"role": "execute", "backend": "b", "model": "m", "prompt_version": "1", "seconds": 1, "outcome": "ok"}
    for call_id, status in [("one", "executing"), ("one", "executing"), ("two", "failed")]:
        world.send(task.id, CallMade(CallSummary(call_id=call_id, reply_tokens=100, cost=1, **call)))
        assert task.status == status


def test_the_deadline_also_ends_a_task_that_waits():
    task = (world := World()).submit(step("a"), autonomy=2, deadline=5)
    world.now += timedelta(seconds=5)
    assert world.send(task.id, Reconsider()).view.error.code == "deadline_exceeded"
