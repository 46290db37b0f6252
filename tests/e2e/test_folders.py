"""Large files and partial write-backs, on the real stack."""

import os

import pytest

from planloop import Goal, PlanloopError
from planloop_contracts.endpoints import DELETE_TASK, TaskQuery
from planloop_contracts.files import LARGE_BYTES
from planloop_contracts.listed_files import FETCH_FOR_JOB, FETCH_FOR_TASK, JobStamps, TaskStamps
from planloop_contracts.plan import parse_plan
from tests.support.running import eventually, step

NUMBER = step("number", "echo", text="59")
"""A file that the plan named would be uploaded at once."""


def goal(*steps, autonomy=4):
    return Goal(goal="Tidy up", plan=parse_plan({"steps": list(steps)}), autonomy=autonomy)


@pytest.fixture
def folder(tmp_path):
    """More files than the stack uploads at once, and two videos."""
    for number in range(60):
        (tmp_path / f"{number:02}.txt").write_text(f"text {number}")
    for name in ("film.mp4", "clip.mp4"):
        (tmp_path / name).touch()
        os.truncate(tmp_path / name, 128 * LARGE_BYTES)
    return tmp_path


def inodes(folder):
    return {path.name: path.stat().st_ino for path in folder.rglob("*.mp4")}


async def test_listed_files_are_read_moved_and_deleted_and_undo_brings_them_back(client, folder):
    (folder / "big.log").touch()
    os.truncate(folder / "big.log", LARGE_BYTES + 1)
    names, before = sorted(folder.iterdir()), inodes(folder)
    steps = (
        NUMBER,
        step("edit", "edit_file", path="{{number}}.txt", old="text", new="line"),
        step("append", "shell", command="echo more >> big.log"),
        step("move", "move_file", path="film.mp4", to="videos/"),
        step("delete", "delete_file", path="clip.mp4"),
    )
    task = await client.run(goal(*steps), folder)
    assert (task.error, task.pulled, (folder / "59.txt").read_text()) == (None, True, "line 59")
    assert all(change.before.listed for change in task.files if change.before)
    assert (inodes(folder / "videos") | inodes(folder / ".planloop-trash")) == before
    assert ((folder / "big.log").stat().st_size, list(folder.rglob("*/big.log"))) == (LARGE_BYTES + 6, [])
    assert "-text 59" in await client.diff(task)
    assert not any(outcome.fell_short for outcome in await client.undo(task.id))
    assert (sorted(folder.iterdir()), inodes(folder), (folder / "59.txt").read_text()) == (names, before, "text 59")
    assert (folder / "big.log").stat().st_size == LARGE_BYTES + 1


async def test_a_listed_file_that_changed_is_an_error_and_no_other_task_can_fetch_it(client, folder):
    waiting = await client.run(goal(NUMBER, step("read", "read_file", path="{{number}}.txt"), autonomy=1), folder)
    stamps = [(await client.events(waiting.id))[0].data.origin.snapshot["59.txt"].digest]
    other = await client.submit(goal(step("say", "echo", text="hello")))
    for endpoint, request in (
        (FETCH_FOR_TASK, TaskStamps(task_id=other.id, stamps=stamps)),
        (FETCH_FOR_JOB, JobStamps(task_id=waiting.id, token="unclaimed", stamps=stamps)),
    ):
        with pytest.raises(PlanloopError, match="no such file"):
            await client._link.ask(endpoint, request)
    (folder / "59.txt").write_text("text 60")
    while waiting.requests:
        await client.approve(waiting.requests[0])
        waiting = await client.wait(waiting.id)
    assert "59.txt has changed since the task listed it" in waiting.error.message


async def test_a_journal_goes_with_its_task_and_the_trash_is_named(stack, client, folder):
    first = await client.run(goal(step("delete", "delete_file", path="clip.mp4")), folder)
    second = await client.run(goal(step("delete", "delete_file", path="film.mp4")), folder)
    assert any(".planloop-trash/ keeps" in warning for warning in second.warnings)
    # As on expiry, the ledger deletes it and no client of this home does.
    await client._link.ask(DELETE_TASK, TaskQuery(task_id=first.id))
    await eventually(lambda: not list((stack.home / "write-backs").glob(f"{first.id}.*")))
    assert list((stack.home / "write-backs").glob(f"{second.id}.*"))
    assert (await client.delete(second.id) / "film.mp4").exists()


async def test_an_undo_that_takes_nothing_back_leaves_the_task_written(client, tmp_path):
    task = await client.run(goal(step("new", "write_file", path="a.txt", text="the task's")), tmp_path)
    (tmp_path / "a.txt").write_text("mine")
    assert [outcome.action for outcome in await client.undo(task.id)] == ["kept"]
    task = await client.get(task.id)
    assert (task.pulled, task.partial) == (True, False)
    (tmp_path / "a.txt").write_text("the task's")
    await client.undo(task.id)
    assert list(tmp_path.iterdir()) == []


async def test_a_partial_write_back_exits_1_and_keeps_its_task_until_it_is_finished(stack, client, tmp_path):
    (tmp_path / "a.txt").write_text("the only copy")
    (tmp_path / "link").symlink_to(stack.home / "logs")
    task = await client.run(goal(step("move", "move_file", path="a.txt", to="link/")), tmp_path)
    assert (task.partial, task.unpulled, (tmp_path / "a.txt").exists()) == (True, True, True)
    done = stack.cli("pull", task.id)
    assert (done.returncode, "only partly written" in done.stderr) == (1, True)
    with pytest.raises(PlanloopError, match="partly written"):
        await client.delete(task.id)
    (tmp_path / "link").unlink()
    assert stack.cli("pull", task.id).stderr == "Moved a.txt to link/a.txt\n"
    assert (tmp_path / "link" / "a.txt").read_text() == "the only copy"
    assert [outcome.source for outcome in await client.undo(task.id)] == ["link/a.txt", None]
    await client.delete(task.id)
