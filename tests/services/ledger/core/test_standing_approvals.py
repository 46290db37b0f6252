"""Trust and a saved plan's approval: when the validator answers for a person."""

import pytest

from tests.support.core import World, error, output, step

PUT = step("s", "put", url="https://api.example.test/x")


def approve_cleanly(world, times, first=PUT, **goal):
    for _ in range(times):
        task = world.submit(first, autonomy=3, **goal)
        task.approve()
        task.do("s")


def test_trust_is_off_by_default():
    approve_cleanly(world := World(), 5)
    assert world.submit(PUT, autonomy=3).status == "waiting_approval"


def test_trust_covers_one_kind_of_step_in_one_project():
    approve_cleanly(world := World(trust_after=2), 2)
    trusted = world.submit(PUT, autonomy=3)
    assert (trusted.status, trusted.view.approved_by) == ("executing", "validator")
    assert world.submit(PUT, autonomy=3, project="other").status == "waiting_approval"
    assert world.submit(step("s", "send"), autonomy=3).status == "waiting_approval"
    assert world.submit(PUT | {"confirm": True}, autonomy=3).status == "waiting_approval"


def test_a_rejection_or_a_failure_starts_the_count_afresh():
    approve_cleanly(world := World(trust_after=2), 1)
    world.submit(PUT, autonomy=3).reject()
    approve_cleanly(world, 2)
    world.submit(PUT, autonomy=3).do("s", error())
    assert world.submit(PUT, autonomy=3).status == "waiting_approval"


def test_yes_earns_no_trust():
    world = World(trust_after=1)
    world.submit(PUT, autonomy=3, yes=True).do("s")
    assert world.submit(PUT, autonomy=3).status == "waiting_approval"


def test_revoking_trust_stops_a_step_that_it_had_approved():
    approve_cleanly(world := World(trust_after=1), 1)
    task = world.submit(PUT, autonomy=3)
    world.policy.clean_approvals.clear()
    assert task.claim("s") is None
    assert task.status == "waiting_approval"


def test_trust_neither_reads_protected_files_nor_calls_out_beside_them():
    world, read = World(trust_after=1, protected=["key"]), step("s", "read", path="key")
    approve_cleanly(world, 1)
    approve_cleanly(world, 1, read, files=["key"])
    assert world.submit(read, autonomy=3, files=["key"]).concerns == ["protected"]
    assert world.submit(PUT, autonomy=3, files=["key"]).concerns == ["outside"]


@pytest.mark.parametrize(("path", "status"), [("out/old.txt", "completed"), ("new.txt", "waiting_approval")])
def test_an_approved_saved_plan_asks_nobody_within_its_paths(path, status):
    (world := World()).save_plan(step("s", "python"), paths=["out/**"])
    task = world.submit(plan="saved", autonomy=2, files=["out/old.txt"])
    task.do("s", output(changes={path: "new"}))
    assert task.status == status


@pytest.mark.parametrize(
    ("url", "runs"),
    [
        ("https://api.example.test/x", True),
        ("HTTP://API.example.test:8080", True),
        ("api.example.test/x", True),
        ("https://other.test/", False),
        ("https://api.example.test@other.test/", False),
        ("https://other.test\\.example.test/", False),
        ("other.test#.example.test", False),
        ("other.test/?from=https://api.example.test", False),
        ("https://api.example.test\t@other.test/", False),
    ],
)
def test_an_approved_saved_plan_asks_nobody_within_its_hosts(url, runs):
    (world := World()).save_plan(step("s", "put", url="{{inputs.url}}"), hosts=["*.example.test"])
    task = world.submit(plan="saved", autonomy=2, inputs={"url": url})
    assert bool(task.claim("s")) == runs


@pytest.mark.parametrize(("autonomy", "status"), [(1, "waiting_approval"), (2, "pending_approval")])
def test_revoking_a_saved_plans_approval_reaches_a_run_under_way(autonomy, status):
    (world := World()).save_plan(step("s"), paths=[])
    task = world.submit(plan="saved", autonomy=autonomy)
    assert task.status == "executing"
    world.revoke_grant()
    assert task.claim("s") is None
    assert task.status == status


def test_a_saved_plans_approval_covers_no_edit_fork_or_new_version():
    (world := World()).save_plan(step("s"), paths=[])
    task = world.submit(plan="saved", autonomy=2)
    assert task.fork().status == "pending_approval"
    task.edit(step("t"))
    assert task.status == "pending_approval"
    world.save_plan(step("u"))
    assert world.submit(plan="saved", autonomy=2).status == "pending_approval"


def test_leave_to_read_a_protected_file_does_not_let_the_validator_approve_changing_it():
    (world := World(protected=["key"])).save_plan(step("s", "python", text="open('key')"), paths=["**"])
    task = world.submit(plan="saved", autonomy=2, files=["key"])
    task.approve()
    task.do("s", output(changes={"key": "new"}))
    assert task.concerns == ["overwrite", "protected"]
