"""Child tasks and forks."""

import pytest

from planloop_contracts import commands as c
from planloop_contracts import events as e
from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Listed
from tests.support.core import World, entry, error, fleet, output, step

CHILD = step("job", objective="see to it")


def test_a_childs_answer_changes_and_usage_go_to_its_parent():
    parent = World().submit(CHILD | {"tools": ["python"]})
    child = parent.child
    assert [tool.name for tool in child.plan(step("a", "python")).request.tools] == ["python"]
    child.do("a", output("seen to", {"new.txt": "new"}))
    assert (parent.view.answer, parent.view.files[0].path, parent.view.usage.steps) == ("seen to", "new.txt", 1)
    assert child.view.created_by == "planner"


def test_a_childs_warning_says_which_step_of_the_parent_it_is_from():
    parent = World().submit(CHILD)
    (child := parent.child).plan(step("a"))
    child.do("a", output().model_copy(update={"warnings": ["Step a guessed."]}))
    assert parent.view.warnings == ["in job: Step a guessed."]


def test_a_child_may_use_only_the_tools_of_its_step():
    parent = World().submit(CHILD | {"tools": ["echo"]})
    parent.child.plan(step("a", "send"))
    assert parent.view.error.code == "invalid_plan"


def test_a_childs_request_is_answered_through_its_parent():
    parent = World().submit(CHILD, autonomy=2, schedule="nightly")
    parent.approve()
    (child := parent.child).plan(step("a", "send"))
    assert (parent.status, parent.request.task_id) == ("waiting_approval", child.id)
    assert child.events(e.Notification)[0].about == "approval"
    parent.approve()
    assert child.claim("a")


def test_a_child_follows_its_parents_autonomy_pause_and_end():
    parent = World().submit(CHILD)
    (child := parent.child).plan(step("a", "send"))
    parent.command(c.SetAutonomy, autonomy=0)
    assert (child.claim("a"), parent.status) == (None, "draft")
    with pytest.raises(PlanloopError, match="parent's autonomy"):
        child.command(c.SetAutonomy, autonomy=4)
    for command, status in [(c.Pause, "paused"), (c.Resume, "draft"), (c.Cancel, "cancelled")]:
        parent.command(command)
        assert child.status == status


@pytest.mark.parametrize(("tool", "status"), [("put", "executing"), ("send", "failed")])
def test_a_child_is_retried_only_if_all_that_it_did_can_be_repeated(tool, status):
    parent = World().submit(CHILD | {"retries": 1})
    (child := parent.child).plan(step("a", tool), step("b", on_error="stop"))
    child.do("a")
    child.do("b", error())
    assert parent.status == status


def test_children_nest_only_so_deep():
    parent = World(max_child_depth=1).submit(CHILD)
    parent.child.plan(CHILD | {"on_error": "stop"})
    assert "max_child_depth" in parent.view.error.message


def test_a_child_that_cannot_be_made_fails_its_step():
    parent = World().submit(step("a", "python"), step("b", "python"), CHILD | {"needs": ["a", "b"]})
    parent.do("a", output(changes={"out": "a file"}))
    parent.do("b", output(changes={"out/inner": "in a folder"}))
    assert parent.view.error.code == "bad_path"


def test_a_fork_runs_only_what_its_changed_input_reaches():
    steps = step("a", "python"), step("b", text="{{inputs.name}}"), step("c", "python", needs=["a", "b"])
    task = World().submit(*steps, inputs={"name": "Bo"})
    task.do("a", output(changes={"new.txt": "new"}))
    task.do("b")
    task.do("c")
    fork = task.fork(inputs={"name": "Al"})
    assert fork.steps == {"a": "completed", "b": "pending", "c": "pending"}
    assert fork.do("b").request.given["inputs"] == {"name": "Al"}
    assert fork.do("c").files == {"new.txt": entry("new")}


def test_a_fork_keeps_finished_items_and_warns_of_an_unsettled_one():
    task = World().submit(step("each", "send", for_each="*", text="{{item}}"))
    task.do("each", Listed(items=["x", "y"]), kind="expand")
    task.do("each[0]")
    task.claim("each[1]").expire()
    fork = task.fork()
    assert fork.steps == {"each": "running", "each[0]": "completed", "each[1]": "pending"}
    assert "each[1] may have taken effect" in fork.view.warnings[0]


def test_a_fork_inherits_no_approval_and_a_planners_plan_still_replans():
    task = World().submit(autonomy=2, yes=True)
    task.plan(step("a"))
    fork = task.fork()
    fork.approve()
    fork.do("a", error())
    assert fork.claim(kind="diagnose")


def test_a_fork_knows_which_of_its_kept_steps_cannot_be_repeated():
    task = World().submit(step("a", "send"), step("b"))
    task.do("a")
    fork = task.fork()
    fork.edit(step("renamed", "send"))
    assert fork.view.error.code == "already_ran"


def test_a_child_that_waits_for_an_install_is_named_on_its_parent_and_goes_on_once_agreed():
    world = World(install_unasked_gb=1)
    world.fleet = fleet(download_bytes=2_000_000_000)
    parent = world.submit(step("part", objective="see to it"))
    blocker = parent.view.blocker
    assert (parent.status, blocker.code, blocker.task_id) == ("on_hold", "model_install", parent.child.id)
    parent.command(c.AllowInstall, task_id=blocker.task_id)
    assert (parent.view.blocker, parent.child.status) == (None, "planning")
    assert world.submit(step("part", objective="see to it"), yes=True).child.status == "planning"
