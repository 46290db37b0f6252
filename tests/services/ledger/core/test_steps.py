"""Step options, files, leases, and outcomes that are not known."""

import pytest

from planloop_contracts import commands as c
from planloop_contracts import events as e
from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Checked, Listed
from planloop_ledger.core.messages import Reconsider
from planloop_ledger.core.workers import MAX_LOST_ATTEMPTS
from tests.support.core import World, entry, error, fleet, output, step


def test_steps_run_after_what_they_read_and_merge_makes_the_answer():
    task = World().submit(step("a"), step("b", text="{{a}}"), merge={"tool": "echo"})
    assert task.claim("b") is None
    task.do("a", output("first"))
    assert task.claim("merge") is None
    assert task.do("b").request.results["a"].text == "first"
    task.do("merge", output("the answer"))
    assert (task.status, task.view.answer) == ("completed", "the answer")


def test_the_same_goal_under_one_id_is_one_task_and_another_is_refused():
    world = World()
    sequence = world.submit(step("a"), id="one").state.sequence
    assert world.submit(step("a"), id="one").state.sequence == sequence
    with pytest.raises(PlanloopError, match="another goal"):
        world.submit(step("b"), id="one")


def test_retries_count_errors_and_keep_the_idempotency_key():
    task = World().submit(step("a", "put", retries=1), step("b", needs="a"))
    task.claim("a").expire()
    keys = {task.do("a", error("timeout")).request.idempotency_key for _ in range(2)}
    assert len(keys) == 1
    assert (task.status, task.view.error.code, task.view.steps[0].attempts) == ("failed", "timeout", 3)
    assert task.steps == {"a": "failed", "b": "skipped"}


def test_a_step_that_keeps_losing_its_worker_fails_in_the_end():
    task = World().submit(step("a"))
    for _ in range(MAX_LOST_ATTEMPTS + 1):
        task.claim("a").expire()
    assert task.view.error.code == "worker_lost"


def test_a_report_counts_only_for_the_current_attempt():
    task = World().submit(step("a"))
    (first := task.claim("a")).expire()
    second = task.claim("a")
    first.report(output("late"))
    second.report(output("current"))
    assert task.view.answer == "current"


def test_continue_skips_what_needed_the_step_and_merge_does_without_it():
    task = World().submit(step("a", on_error="continue"), step("b", needs="a"), merge={"tool": "echo"})
    task.do("a", error())
    task.do("merge")
    assert (task.status, task.steps["b"]) == ("completed", "skipped")
    assert "step a failed" in task.view.warnings[0]


def test_a_task_whose_answer_step_is_skipped_fails_for_the_cause():
    task = World().submit(step("ok"), step("a", on_error="continue"), step("b", needs="a"), step("c", needs="b"))
    task.do("a", error())
    task.do("ok")
    assert (task.status, task.view.error.code, task.events(e.TaskFailed)[0].step_id) == ("failed", "tool_error", "a")


def test_an_answer_step_that_may_fail_leaves_an_empty_answer():
    task = World().submit(step("ok"), step("a", on_error="continue"))
    task.do("ok")
    task.do("a", error())
    assert (task.status, task.view.answer, len(task.view.warnings)) == ("completed", "", 2)


def test_a_check_sees_the_proposed_changes_and_failing_it_drops_them():
    task = World().submit(step("a", "python", check={"file": "new.txt"}))
    task.do("a", output(changes={"new.txt": "new"}))
    assert "new.txt" in task.do("a", error("check_failed"), kind="check").files
    assert (task.view.error.code, task.view.files) == ("check_failed", [])


def test_the_goals_schema_gives_the_output():
    task = World().submit(step("a"), output_schema={"type": "integer"})
    task.do("a", output("7"))
    task.do(kind="check", outcome=Checked(output=7))
    assert task.view.output == 7


def test_items_are_gathered_in_their_order_without_those_that_failed():
    task = World().submit(step("each", for_each="*", text="{{item}}", on_error="continue"))
    task.do("each", Listed(items=["x", "y", "z"]), kind="expand")
    assert task.do("each[2]").request.given["item"] == "z"
    task.do("each[1]", error())
    task.do("each[0]")
    request = task.do("each", kind="gather").request
    assert request.step.for_each == ["each[0]", "each[1]", "each[2]"]
    assert (list(request.results), task.status) == (["each[0]", "each[2]"], "completed")


def test_too_many_items_fail_the_step_by_the_limits_name():
    task = World(max_for_each_items=1).submit(step("each", for_each="*"))
    task.do("each", Listed(items=[1, 2]), kind="expand")
    assert "max_for_each_items" in task.view.error.message


def test_a_step_sees_only_the_changes_of_the_steps_that_it_needs():
    task = World().submit(step("a", "python"), step("b", "python", needs="a"), step("c", "python"), files=["old"])
    task.do("a", output(changes={"new": "1", "old": None}))
    assert task.do("b", output(changes={"new": "2"})).files == {"new": entry("1")}
    assert list(task.do("c").files) == ["old"]
    assert {change.path: change.after for change in task.view.files} == {"new": entry("2"), "old": None}


def test_unordered_steps_may_write_one_path_only_with_the_same_content():
    task = World().submit(step("a", "python"), step("b", "python"), step("c", "python", needs="b"))
    task.do("a", output(changes={"out": "same"}))
    task.do("b", output(changes={"out": "same"}))
    task.do("c", output(changes={"out": "different"}))
    assert task.view.error.code == "conflict"
    assert "steps a and c both write out" in task.view.error.message


def test_read_only_holds_at_every_autonomy():
    task = World().submit(step("a", "python"), read_only="*.csv", files=["data/sales.csv"])
    task.do("a", output(changes={"data/sales.csv": None}))
    assert (task.view.error.code, task.view.files) == ("read_only", [])


def test_pause_stops_repeatable_work_and_lets_the_rest_finish():
    task = World().submit(step("a", "put"), step("b", "send"))
    repeatable, unrepeatable = task.claim("a"), task.claim("b")
    task.command(c.Pause)
    assert (task.status, repeatable.is_honoured, task.claim("a")) == ("paused", False, None)
    unrepeatable.report()
    task.edit(step("a", "put"), step("b", "send"), step("c"))
    task.command(c.Resume)
    assert task.do("a").request.idempotency_key == repeatable.assignment.request.idempotency_key
    assert task.steps == {"a": "completed", "b": "completed", "c": "pending"}


def test_cancel_ends_the_work_and_says_what_may_have_taken_effect():
    task = World().submit(step("a"), step("b", "send"))
    attempts = task.claim("a"), task.claim("b")
    task.command(c.Cancel)
    assert not any(attempt.is_honoured for attempt in attempts)
    assert task.steps == {"a": "cancelled", "b": "unknown"}
    with pytest.raises(PlanloopError, match="already ended"):
        task.command(c.Resume)


@pytest.mark.parametrize(("verdict", "status"), [("done", "completed"), ("retry", "executing"), ("fail", "failed")])
def test_a_person_settles_an_unknown_outcome(verdict, status):
    task = World().submit(step("a", "send", retries=3), yes=True)
    task.claim("a").expire()
    assert (task.status, task.view.blocker.code, task.claim("a")) == ("on_hold", "unknown_outcome", None)
    task.command(c.Settle, step_id="a", verdict=verdict)
    assert (task.status, bool(task.claim("a"))) == (status, verdict == "retry")


def test_a_late_report_settles_an_unknown_outcome():
    task = World().submit(step("a", "send"))
    (attempt := task.claim("a")).expire()
    attempt.report(output("sent"))
    assert task.view.answer == "sent"


@pytest.mark.parametrize(("missing", "code"), [("tools", "no_executor"), ("model", "no_model")])
def test_a_hold_names_its_blocker_and_clears_with_it(missing, code):
    world = World()
    world.fleet = fleet(without=[missing])
    task = world.submit(step("a", "ask"))
    assert (task.status, task.view.blocker.code) == ("on_hold", code)
    world.fleet = fleet()
    assert world.send(task.id, Reconsider()).status == "executing"
