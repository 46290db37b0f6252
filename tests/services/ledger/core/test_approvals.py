"""Nothing runs unapproved: the autonomy table, critical steps, and protected files."""

import pytest

from planloop_contracts import commands as c
from planloop_contracts import events as e
from planloop_contracts.base import PlanloopError
from planloop_contracts.jobs import Listed
from planloop_ledger.core.messages import Reconsider
from tests.support.core import World, error, fleet, output, step

ECHO = step("s", text="hello")
CREATE = step("s", "write", path="new.txt")
OVERWRITE = step("s", "write", path="old.txt")
OUTSIDE = step("s", "send", text="hello")
CONFIRM = step("s", confirm=True)
RUNS, DRAFT, PLAN, STEP = "executing", "draft", "pending_approval", "waiting_approval"


@pytest.mark.parametrize(
    ("first", "statuses"),
    [
        (ECHO, [RUNS, STEP, PLAN, RUNS, RUNS]),
        (CREATE, [DRAFT, STEP, PLAN, RUNS, RUNS]),
        (OVERWRITE, [DRAFT, STEP, PLAN, STEP, RUNS]),
        (OUTSIDE, [DRAFT, STEP, PLAN, STEP, RUNS]),
        (CONFIRM, [STEP, STEP, PLAN, STEP, STEP]),
    ],
)
def test_the_autonomy_table(first, statuses):
    for autonomy, status in enumerate(statuses):
        task = World().submit(first, autonomy=autonomy, files=["old.txt"])
        assert task.status == status
        assert bool(task.claim("s")) == (status == RUNS)


@pytest.mark.parametrize(
    ("critical", "concern"),
    [
        (OVERWRITE, "overwrite"),
        (OUTSIDE, "outside"),
        (step("s", "send", text=r"{{inputs.name}} and \{{braces}}"), "outside"),
    ],
)
def test_approving_the_plan_covers_what_it_showed(critical, concern):
    task = World().submit(critical, autonomy=2, files=["old.txt"], inputs={"name": "Bo"})
    assert task.concerns == [concern]
    task.approve()
    task.do("s", output(changes={"old.txt": "new"} if concern == "overwrite" else None))
    assert (task.status, task.view.approved_by) == ("completed", "human")


def test_an_outside_call_asks_again_once_its_arguments_are_known():
    task = World().submit(step("a"), step("s", "send", text="say {{a}}"), autonomy=2)
    task.approve()
    task.do("a", output("hello"))
    assert task.request.args == {"text": "say hello"}


@pytest.mark.parametrize(
    ("items", "asks"),
    [(["old.txt"], False), ("{{inputs.all}}", False), (["{{a}}"], True), ("{{a}}", True), ("*.txt", True)],
)
@pytest.mark.parametrize("call", [{"tool": "send", "text": "{{item}}"}, {"tool": "write", "path": "{{item}}"}])
def test_the_plan_covers_items_only_if_it_spells_them_out(call, items, asks):
    each = step("each", for_each=items, **call)
    task = World().submit(step("a"), each, autonomy=2, files=["old.txt"], inputs={"all": ["old.txt"]})
    task.approve()
    task.do("a")
    task.do("each", Listed(items=["old.txt"]), kind="expand")
    assert (task.steps["each[0]"] == "waiting_approval") == asks


@pytest.mark.parametrize("hard", ['{"x": "\\ud800"}', '{"x": NaN}', '{"x": ' + "[" * 300 + "]" * 300 + "}"])
def test_a_request_can_show_any_result(hard):
    task = World().submit(step("a"), step("s", "send", text="{{a.x}}"), autonomy=3)
    task.do("a", output(hard))
    assert task.status == "waiting_approval"
    assert task.replayed() == task.state


def test_what_code_changed_is_approved_as_a_diff_and_does_not_run_again():
    task = World().submit(step("s", "python"), autonomy=3, files=["old.txt", "gone.txt"])
    task.do("s", output(changes={"old.txt": "new", "gone.txt": None, "new.txt": "new"}))
    assert [concern.message for concern in task.request.concerns] == [
        "it changes the existing file old.txt",
        "it deletes the existing file gone.txt",
    ]
    assert task.view.files == []
    task.approve()
    assert (task.status, len(task.view.files), task.view.steps[0].attempts) == ("completed", 3, 1)


def test_a_rejected_step_fails_with_no_attempt_and_steps_are_answered_in_any_order():
    task = World().submit(step("a", on_error="continue", retries=3), step("b"), autonomy=1)
    about_a, about_b = task.view.requests
    task.approve(about_b)
    task.do("b")
    task.reject(about_a)
    assert task.status == "completed"
    assert (task.view.steps[0].error.code, task.view.steps[0].attempts) == ("rejected", 0)


def test_an_edit_needs_a_new_approval_and_the_old_request_is_stale():
    task = World().submit(ECHO, autonomy=2)
    old = task.request
    task.edit(OUTSIDE)
    with pytest.raises(PlanloopError, match="not pending"):
        task.approve(old)
    assert (task.request.plan_version, task.concerns) == (2, ["outside"])


def test_a_comment_goes_to_the_planner_and_a_bare_rejection_cancels():
    task = World().submit(autonomy=2)
    task.plan(ECHO)
    task.reject(comment="shorter")
    assert task.plan(CREATE).request.comments == ["shorter"]
    task.reject()
    assert (task.status, task.view.error.code) == ("cancelled", "rejected")


@pytest.mark.parametrize(("autonomy", "status"), [(2, PLAN), (3, STEP)])
def test_a_replan_is_screened_afresh(autonomy, status):
    world = World()
    world.fleet = fleet(without=["reflection"])
    task = world.submit(autonomy=autonomy)
    task.plan(step("s", "put", text="one"))
    task.approve()
    task.do("s", error())
    task.plan(step("s", "put", text="two"))
    assert (task.status, task.concerns) == (status, ["outside"])


@pytest.mark.parametrize(("autonomy", "status"), [(0, DRAFT), (1, STEP), (2, PLAN), (3, STEP)])
def test_lowering_autonomy_stops_a_step_that_was_already_offered(autonomy, status):
    task = World().submit(OUTSIDE)
    task.command(c.SetAutonomy, autonomy=autonomy)
    assert task.claim("s") is None
    assert task.status == status


def test_at_autonomy_0_the_changes_of_code_wait_until_it_is_raised():
    task = World().submit(step("s", "python"), autonomy=0)
    task.do("s", output(changes={"new.txt": "new"}))
    assert (task.status, task.view.files, task.view.requests) == ("draft", [], [])
    task.command(c.SetAutonomy, autonomy=3)
    assert task.status == "completed"


def test_max_autonomy_caps_new_tasks_and_running_ones():
    world = World()
    running = world.submit(ECHO)
    world.rules = World(max_autonomy=2).rules
    world.send(running.id, Reconsider())
    new = world.submit(ECHO)
    assert (running.status, new.status) == (PLAN, PLAN)
    assert running.view.warnings == new.view.warnings == ["autonomy 4 was lowered to 2 by the setting max_autonomy"]


def test_yes_gives_every_approval_until_autonomy_is_lowered():
    task = World().submit(CONFIRM, step("t", needs="s"), autonomy=2, yes=True)
    attempt = task.claim("s")
    task.command(c.SetAutonomy, autonomy=1)
    attempt.report()
    assert task.request.step_id == "t"


def test_autonomy_3_notifies_once_however_many_steps_wait():
    task = World().submit(OUTSIDE, step("t", "send"), autonomy=3)
    for request in task.view.requests:
        task.approve(request)
        task.do(request.step_id)
    assert [note.about for note in task.events(e.Notification)] == ["started", "approval", "completed"]


@pytest.mark.parametrize("path", ["keys/a.pem", "./keys/a.pem", "keys/*", "keys", ["notes.md", "keys/a.pem"]])
def test_reading_a_protected_file_asks(path):
    task = World(protected=["*.pem"]).submit(step("s", "read", path=path), autonomy=3, files=["keys/a.pem", "b.pem"])
    assert [(concern.kind, concern.path) for concern in task.request.concerns] == [("protected", "keys/a.pem")]
    task.approve()
    assert list(task.do("s").files) == ["keys/a.pem"]


def test_code_does_not_get_a_protected_file_that_it_does_not_name():
    task = World(protected=["*.pem"]).submit(step("s", "python"), autonomy=3, files=["a.pem", "notes.md"])
    assert list(task.do("s").files) == ["notes.md"]


@pytest.mark.parametrize(("file", "tiers"), [("a.pem", ["local"]), ("notes.md", ["local", "free", "paid"])])
def test_a_task_with_a_protected_file_uses_no_hosted_model(file, tiers):
    task = World(protected=["*.pem"], model_tier="paid").submit(step("s", "ask"), files=[file])
    assert list(task.do("s").terms.reach.tiers) == tiers
