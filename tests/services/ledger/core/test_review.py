"""What a model chose to change is approved as a diff, once for the task."""

import pytest

from planloop_contracts import commands as c
from planloop_contracts import events as e
from planloop_contracts.jobs import Listed
from tests.support.core import World, entry, error, fleet, output, step

FILES = ["a.txt", "b.txt"]
TEXT = step("text", "ask")
WRITE_A = step("a", "write", path="a.txt", text="{{text}}")
CODE = step("code", "python", text="{{text}}")


def generated(*steps, autonomy=3, world=None, **fields):
    world = world or World()
    world.fleet = fleet(without=["reflection"])
    task = world.submit(autonomy=autonomy, files=FILES, **fields)
    task.plan(*steps)
    return task


def run(task, step_id, changes=None, **fields):
    """Approves whatever stands before the step."""
    while task.view.requests:
        assert task.request.kind != "changes"
        task.approve()
    task.do(step_id, output(changes=changes).model_copy(update=fields))


def diff_of(request):
    return {change.path: change.after for change in request.changes}


@pytest.mark.parametrize("autonomy", [1, 2, 3])
def test_the_net_changes_are_asked_about_once_before_the_task_completes(autonomy):
    task = generated(TEXT, WRITE_A, CODE | {"needs": ["a"]}, autonomy=autonomy)
    run(task, "text")
    run(task, "a", {"a.txt": "first"})
    run(task, "code", {"a.txt": "second", "b.txt": None})
    assert (task.status, task.request.kind, task.request.step_id) == ("waiting_approval", "changes", None)
    assert diff_of(task.request) == {"a.txt": entry("second"), "b.txt": None}
    assert task.request.changes[0].before == entry("as it was")
    task.approve()
    assert (task.status, task.view.unseen) == ("completed", [])
    assert len(task.events(e.ApprovalRequested)) == {1: 4, 2: 2, 3: 1}[autonomy]
    assert task.replayed() == task.state


@pytest.mark.parametrize("fields", [{"autonomy": 4}, {"autonomy": 2, "yes": True}])
def test_nobody_is_asked_at_autonomy_4_or_with_yes(fields):
    task = generated(TEXT, WRITE_A, **fields)
    task.do("text")
    task.do("a", output(changes={"a.txt": "new"}))
    assert task.status == "completed"


@pytest.mark.parametrize(("level", "status"), [(0, "draft"), (3, "waiting_approval")])
def test_lowering_autonomy_brings_earlier_changes_up(level, status):
    task = generated(step("a", "write", path="a.txt"), step("last", needs="a"), autonomy=4)
    task.do("a", output(changes={"a.txt": "new"}))
    task.command(c.SetAutonomy, autonomy=level)
    task.do("last")
    assert task.status == status


@pytest.mark.parametrize(
    ("writer", "path", "autonomy", "asks"),
    [
        (step("w", "write", path="new.txt", text="{{text}}"), "new.txt", 1, False),
        (step("w", "python", text="open('new.txt', 'w')", needs="text"), "new.txt", 1, False),
        (step("w", "python", text="{{text}}"), "report.md", 1, False),
        (step("w", "python", text="{{text}}"), "conftest.py", 1, True),
        (step("w", "write", path="{{text}}"), "done", 1, True),
        (step("w", "python", text="{{text}}"), "conftest.py", 2, False),
    ],
)
def test_at_autonomy_1_a_new_file_is_asked_about_if_neither_the_goal_nor_the_plan_named_it(
    writer, path, autonomy, asks
):
    task = generated(TEXT, writer, autonomy=autonomy, goal="write report.md")
    run(task, "text")
    run(task, "w", {path: "new"})
    assert [concern.kind for request in task.view.requests for concern in request.concerns] == ["create"] * asks


def test_names_that_follow_from_a_glob_were_in_the_plan():
    each = step("each", "write", path="out/{{item}}", text="{{text}}", for_each="*.txt")
    task = generated(TEXT, each, autonomy=2)
    run(task, "text")
    task.do("each", Listed(items=["a.txt"]), kind="expand")
    run(task, "each[0]", {"out/a.txt": "new"})
    task.do("each", kind="gather")
    assert task.status == "completed"


def test_a_rejection_cancels_and_leaves_the_changes_marked():
    task = generated(step("a", "write", path="a.txt"))
    run(task, "a", {"a.txt": "new"})
    task.reject()
    assert (task.status, task.view.error.code, task.view.unseen) == ("cancelled", "rejected", ["a.txt"])
    fork = task.fork()
    assert diff_of(fork.request) == {"a.txt": entry("new")}


def test_a_comment_drops_the_rejected_changes_and_keeps_the_other_results():
    task = generated(TEXT, WRITE_A, step("after", needs="a"))
    run(task, "text")
    run(task, "a", {"a.txt": "new"})
    run(task, "after")
    task.reject(comment="change b.txt instead")
    told = task.plan(TEXT, WRITE_A, step("b", "write", path="b.txt")).request
    assert (told.comments, list(told.results)) == (["change b.txt instead"], ["text"])
    assert (task.view.files, task.steps["text"], task.steps["a"]) == ([], "completed", "pending")
    assert task.replayed() == task.state


def test_after_a_comment_the_planner_sees_the_files_without_the_rejected_changes():
    task = generated(WRITE_A | {"args": {"path": "a.txt"}})
    run(task, "a", {"a.txt": None, "moved/a.txt": "old"})
    task.reject(comment="move it elsewhere")
    assert task.plan(step("b", "write", path="b.txt")).changes == {}


def test_a_change_that_a_replan_keeps_is_still_asked_about():
    task = generated(step("a", "write", path="a.txt"), step("bad", needs="a"))
    run(task, "a", {"a.txt": "new"})
    task.do("bad", error())
    task.plan(step("a", "write", path="a.txt"), step("good", text="other", needs="a"))
    task.do("good")
    assert diff_of(task.request) == {"a.txt": entry("new")}


def test_a_failed_task_marks_what_nobody_saw():
    task = generated(step("a", "write", path="a.txt"), step("bad", needs="a", on_error="stop"))
    run(task, "a", {"a.txt": "new"})
    task.do("bad", error())
    assert (task.status, task.view.unseen) == ("failed", ["a.txt"])


def test_children_of_a_supplied_plan_are_answered_for_together_with_their_losses():
    task = World().submit(step("x", objective="x"), step("y", objective="y", needs="x"), autonomy=3, files=FILES)
    for path in FILES:
        child = task.child
        child.plan(step("w", "write", path=path))
        run(child, "w", {path: "new"}, losses={"b.txt": ["12 formulas"]} if path == "b.txt" else {})
    assert (task.request.task_id, list(diff_of(task.request))) == (task.id, FILES)
    assert task.request.concerns[-1].message == "b.txt loses 12 formulas"


def test_an_outside_call_shows_the_changes_before_it_and_they_are_not_asked_about_again():
    task = generated(step("a", "write", path="a.txt"), step("tell", "send", text="updated", needs="a"), autonomy=2)
    run(task, "a", {"a.txt": "new"})
    assert (task.request.step_id, diff_of(task.request)) == ("tell", {"a.txt": entry("new")})
    run(task, "tell")
    assert task.status == "completed"


def test_a_childs_outside_call_shows_its_parents_changes():
    task = generated(step("a", "write", path="a.txt"), step("x", objective="tell them", needs="a"))
    run(task, "a", {"a.txt": "new"})
    task.child.plan(step("tell", "send"))
    assert [(change.before, change.after) for change in task.request.changes] == [(entry("as it was"), entry("new"))]


def test_trust_covers_neither_the_diff_nor_a_call_that_a_model_chose():
    world = World(trust_after=1)
    world.policy.clean_approvals = {("default", "write:overwrite"): 9, ("default", "send:outside"): 9}
    assert world.submit(step("s", "send"), autonomy=3).status == "executing"
    assert generated(step("s", "send"), world=world).concerns == ["outside"]
    task = generated(step("a", "write", path="a.txt"), world=world)
    task.do("a", output(changes={"a.txt": "new"}))
    assert task.concerns == ["overwrite"]


def test_a_loss_is_asked_about_though_a_saved_plans_approval_covers_the_overwrite():
    world = World()
    world.save_plan(step("save", "write", path="book.xlsx"), paths=["book.xlsx"])
    task = world.submit(plan="saved", autonomy=2, files=["book.xlsx"])
    run(task, "save", {"book.xlsx": "new"}, losses={"book.xlsx": ["12 formulas"]})
    assert "book.xlsx loses 12 formulas" in [concern.message for concern in task.request.concerns]
    task.approve()
    assert task.status == "completed"
