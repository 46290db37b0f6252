import json
import zipfile

import asyncpg
import pytest

from planloop import PlanloopError
from planloop_contracts.files import digest_of
from tests.support.running import goal_with, statuses, step

DICE = step("dice", "python", code="import os, sys; print(os.urandom(8).hex()); print('rolled', file=sys.stderr)")
SAVE = step("save", "write_file", path="roll.txt", text="{{inputs.label}}: {{dice}}")


async def test_show_at_gives_the_state_after_any_event(client, stack):
    task = await client.run(goal_with(DICE, SAVE, inputs={"label": "A"}))
    started = next(fact.sequence for fact in await client.events(task.id) if fact.type == "planning.step_started")
    then = json.loads(stack.cli("show", task.id, "--at", started, "--json").stdout)
    assert (then["status"], [each["status"] for each in then["steps"]]) == ("executing", ["running", "pending"])
    assert (await client.get(task.id, at=1)).status == "pending"
    assert stack.cli("show", task.id, "--at", 999).returncode == 2


async def test_a_fork_keeps_what_its_change_leaves_valid_and_touches_no_folder(client, stack, tmp_path):
    task = await client.run(goal_with(DICE, SAVE, inputs={"label": "A"}), tmp_path)
    roll = task.steps[0].result
    fork = json.loads(stack.cli("fork", task.id, "--input", "label=B", "--json").stdout)
    assert [(each["status"], each["attempts"]) for each in fork["steps"]] == [("completed", 0), ("completed", 1)]
    assert (tmp_path / "roll.txt").read_text() == f"A: {roll}"
    (other := tmp_path / "other").mkdir()
    await client.pull(fork["id"], other)
    assert (other / "roll.txt").read_text() == f"B: {roll}"
    early = await client.wait((await client.fork(task.id, at=2)).id)
    assert early.steps[0].result != roll


async def test_a_fork_can_mend_a_failed_plan(client):
    task = await client.run(goal_with(DICE, step("next", "python", code="{{dice}} / 0")))
    mended = goal_with(DICE, step("next", "echo", text="{{dice}}")).plan
    fork = await client.wait((await client.fork(task.id, plan=mended)).id)
    assert (fork.answer, statuses(await client.get(task.id))["next"]) == (task.steps[0].result, "failed")


async def test_a_rerun_reads_the_folder_as_it_is_now(client, stack, tmp_path):
    (tmp_path / "in.txt").write_text("old")
    steps = step("a", "read_file", path="in.txt"), step("b", "read_file", path="given.txt")
    task = await client.run(
        goal_with(*steps, step("c", "echo", text="{{a}} {{b}}"), files={"given.txt": "G"}), tmp_path
    )
    (tmp_path / "in.txt").write_text("new")
    assert (task.answer, stack.cli("rerun", task.id).stdout) == ("old G", "new G\n")


async def test_the_export_holds_the_whole_record(client, stack, model, tmp_path):
    goal = goal_with(DICE, SAVE, step("say", "ask", prompt="Comment"), inputs={"label": "A"}, files={"in": "given"})
    task = await client.run(goal)
    assert stack.cli("export", task.id, "--output", tmp_path / "task.zip").returncode == 0
    with zipfile.ZipFile(tmp_path / "task.zip") as archive:
        assert json.loads(archive.read("task.json"))["answer"] == "A reply."
        assert b'"log":"rolled' in archive.read("events.jsonl") and b"Comment" in archive.read("calls.jsonl")
        assert archive.read(f"blobs/{digest_of(b'given')}") == b"given"
        assert archive.read(f"blobs/{task.files[0].after.digest}").startswith(b"A: ")
    assert stack.cli("export", task.id, "--output", tmp_path / "task.zip").returncode == 2
    assert "A reply." in stack.cli("calls", task.id).stdout


async def test_delete_removes_a_task_with_the_blobs_that_only_it_uses(client, stack, model):
    kept = await client.run(goal_with(step("a", "read_file", path="s"), files={"s": "shared blob"}, autonomy=2))
    task = await client.run(goal_with(step("a", "ask", prompt="Hi"), files={"s": "shared blob", "p": "private blob"}))
    with pytest.raises(PlanloopError, match="cancel it first"):
        await client.delete(kept.id)
    assert stack.cli("delete", task.id).returncode == 0
    with pytest.raises(PlanloopError, match="no task"):
        await client.get(task.id)
    database = await asyncpg.connect(stack.status()["postgres_dsn"])
    try:
        assert not await database.fetchval("SELECT count(*) FROM blob_pieces WHERE data = $1", b"private blob")
        assert not await database.fetchval("SELECT count(*) FROM model_calls WHERE task_id = $1", task.id)
    finally:
        await database.close()
    await client.approve(kept.requests[0])
    assert (await client.wait(kept.id)).answer == "shared blob"
