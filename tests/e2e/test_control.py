import json
from pathlib import Path

import pytest

from planloop import PlanloopError
from tests.support.running import eventually, goal_with, own_executor, statuses, step, until

APPEND = "open('log.txt', 'a').write('more\\n')"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "log.txt").write_text("first\n")
    return tmp_path


async def test_autonomy_0_runs_what_changes_nothing_and_leaves_a_draft(client, folder):
    steps = step("read", "read_file", path="log.txt"), step("write", "write_file", path="new.txt", text="{{read}}")
    task = await client.run(goal_with(*steps, autonomy=0), folder)
    assert (task.status, statuses(task), task.requests) == ("draft", {"read": "completed", "write": "pending"}, [])
    await client.set_autonomy(task.id, 4)
    assert (await client.wait(task.id)).steps[0].attempts == 1
    assert (folder / "new.txt").read_text() == "first\n"


async def test_autonomy_1_asks_about_each_step_in_any_order(client, stack):
    steps = step("a", "echo", text="A"), step("b", "echo", {"on_error": "continue"}, text="B")
    task = await client.run(goal_with(*steps, step("c", "echo", text="{{a}}!"), autonomy=1))
    assert (task.status, [request.step_id for request in task.requests]) == ("waiting_approval", ["a", "b"])
    assert "--step" in stack.cli("approve", task.id).stderr
    assert stack.cli("reject", task.id, "--step", "b").returncode == 0
    assert stack.cli("approve", task.id, "--step", "a").returncode == 0
    (request,) = (await client.wait(task.id)).requests
    assert request.args == {"text": "A!"}
    await client.approve(request)
    task = await client.wait(task.id)
    assert (task.answer, task.steps[1].status, task.steps[1].attempts) == ("A!", "failed", 0)


async def test_code_that_changes_a_file_asks_with_its_diff_and_does_not_run_again(client, stack, folder):
    task = await client.run(goal_with(step("append", "python", code=APPEND), autonomy=2), folder)
    await client.approve(task.requests[0])
    (request,) = (await client.wait(task.id)).requests
    assert "+more" in await client.diff(request) and "log.txt" in request.concerns[0].message
    assert "+more" in stack.cli("show", task.id).stdout
    assert (folder / "log.txt").read_text() == "first\n"
    await client.approve(request)
    with pytest.raises(PlanloopError, match="not pending"):
        await client.approve(request)
    assert (await client.wait(task.id)).steps[0].attempts == 1
    assert (folder / "log.txt").read_text() == "first\nmore\n"


async def test_a_file_that_the_user_changed_meanwhile_is_never_overwritten(client, folder):
    task = await client.run(goal_with(step("w", "write_file", path="log.txt", text="ours"), autonomy=2), folder)
    (folder / "log.txt").write_text("theirs")
    await client.approve(task.requests[0])
    task = await client.wait(task.id)
    (beside,) = folder.glob("log.planloop-*.txt")
    assert ((folder / "log.txt").read_text(), beside.read_text()) == ("theirs", "ours")
    assert beside.name in task.warnings[-1]


async def test_autonomy_3_notifies_by_a_fact_and_by_the_users_command(client, stack):
    task = await client.run(goal_with(step("a", "echo", text="$(touch owned)"), autonomy=3))
    assert [f.data.about for f in await client.events(task.id) if f.type == "planning.notification"] == [
        "started",
        "completed",
    ]
    log = stack.home / "notified.jsonl"
    lines = await eventually(lambda: log.exists() and [n for n in log.read_text().splitlines() if task.id in n][1:])
    assert json.loads(lines[0])["message"] == "$(touch owned)" and not (stack.home / "owned").exists()


async def test_a_protected_file_reaches_only_a_step_that_was_approved_for_it(client):
    files = {"secrets/key.txt": "hunter2", "open.txt": "hello"}
    snoop = "import glob; print([open(path).read() for path in glob.glob('**/*.txt', recursive=True)])"
    assert (await client.run(goal_with(step("a", "python", code=snoop), files=files, autonomy=3))).answer == "['hello']"
    task = await client.run(goal_with(step("a", "read_file", path="secrets/key.txt"), files=files, autonomy=3))
    assert [concern.kind for concern in task.requests[0].concerns] == ["protected"]
    await client.approve(task.requests[0])
    assert (await client.wait(task.id)).answer == "hunter2"


async def test_read_only_files_cannot_be_changed_even_unattended(client, folder):
    task = await client.run(goal_with(step("a", "python", code=APPEND), read_only=["*.txt"]), folder)
    assert (task.error.code, task.files) == ("read_only", [])


async def test_clean_approvals_earn_trust_which_can_be_seen_and_revoked(client, stack):
    goal = goal_with(step("w", "write_file", path="a", text="new"), files={"a": "old"}, autonomy=3, project="trusting")
    for _ in range(2):
        task = await client.run(goal)
        await client.approve(task.requests[0])
        await client.wait(task.id)
    assert (await client.run(goal)).approved_by == "validator"
    listed = [each for each in json.loads(stack.cli("trust", "list", "--json").stdout) if each["project"] == "trusting"]
    assert listed == [{"project": "trusting", "kind": "write_file:overwrite", "approvals": 2, "trusted": True}]
    stack.cli("trust", "revoke", "write_file:overwrite", "--project", "trusting")
    assert (await client.run(goal)).status == "waiting_approval"


async def test_pause_stops_a_model_call_and_resume_starts_it_afresh(client, stack, model):
    def endless(_):
        while not model.disconnected.wait(0.1):
            yield "word "

    model.reply = endless
    task = await client.submit(goal_with(step("a", "ask", prompt="Talk")))
    await eventually(lambda: model.requests)
    assert "paused" in stack.cli("pause", task.id).stdout
    await eventually(model.disconnected.is_set)
    assert stack.cli("wait", task.id, "--timeout", 0.2).returncode == 4
    model.reply = lambda _: "Short."
    stack.cli("resume", task.id)
    assert (await client.wait(task.id)).answer == "Short."


async def test_a_users_function_is_a_tool_whose_outside_effect_waits_for_approval(client, stack, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = step("text", "echo", text="Dear diary"), step("add", "add_to_journal", line="{{text}}")
    with own_executor(stack, Path(__file__).parents[2] / "examples" / "own_tool.py"):
        task = await client.run(goal_with(*steps, autonomy=2))
        await client.approve(task.requests[0])
        (request,) = (await client.wait(task.id)).requests
        assert (request.args, (tmp_path / "journal.txt").exists()) == ({"line": "Dear diary"}, False)
        await client.approve(request)
        await until(client, task.id, lambda task: task.status == "completed")
    assert (tmp_path / "journal.txt").read_text() == "Dear diary\n"
