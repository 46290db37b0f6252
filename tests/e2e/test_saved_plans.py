import asyncio
import json
from datetime import timedelta

import pytest

from planloop import Goal, PlanloopError
from planloop_contracts.triggers import PUT_TRIGGER, PutTrigger
from tests.support.running import eventually, goal_with, step

EVERY_SECOND = "* * * * * *"


async def test_a_tasks_plan_is_saved_with_inputs_exported_and_run_by_name(client, stack, tmp_path):
    task = await client.run(goal_with(step("a", "echo", text="Report for March\non Marchand's farm")))
    saved = json.loads(stack.cli("plans", "save", "report", task.id, "--input", "month=March", "--json").stdout)
    assert (saved["version"], saved["inputs"]) == (1, {"month": "March"})
    assert (
        "report" in stack.cli("plans", "list").stdout and "inputs.month" in stack.cli("plans", "show", "report").stdout
    )
    (tmp_path / "plan.yaml").write_text(stack.cli("plans", "export", "report").stdout)
    for plan in ("report", "plan.yaml"):
        done = stack.cli("run", "--plan", plan, "--input", "month=May", "--yes", cwd=tmp_path)
        assert done.stdout == "Report for May\non Marchand's farm\n", done.stderr
    assert "March\n" in (await client.run(Goal(goal="By default", plan="report", autonomy=4))).answer
    assert stack.cli("plans", "delete", "report").returncode == 0
    with pytest.raises(PlanloopError, match="no saved plan"):
        await client.submit(Goal(goal="Gone", plan="report"))


async def test_an_approved_version_asks_nobody_within_its_bounds(client, stack):
    def run(path):
        return client.run(Goal(goal="Write", plan="bounded", inputs={"path": path}, files={"out/a": "old"}))

    await client.plans.save("bounded", goal_with(step("w", "write_file", path="{{inputs.path}}", text="x")).plan)
    assert (await run("out/a")).status == "pending_approval"
    assert stack.cli("plans", "approve", "bounded", "--path", "out/*").returncode == 0
    task = await run("out/a")
    assert (task.status, task.approved_by) == ("completed", "validator")
    assert [concern.kind for concern in (await run("elsewhere")).requests[0].concerns] == ["bounds"]
    await client.plans.save("bounded", goal_with(step("w", "write_file", path="{{inputs.path}}", text="y")).plan)
    assert (await run("out/a")).status == "pending_approval"


async def test_a_schedule_takes_fresh_snapshots_writes_back_and_never_overlaps(client, stack, tmp_path):
    code = "import time; time.sleep(1.2); open('tally.txt', 'a').write('|')"
    await client.plans.save("tally", goal_with(step("add", "python", code=code)).plan)
    await client.plans.approve("tally", 1, paths=["tally.txt"])
    made = stack.cli("plans", "schedule", "tally", "--cron", EVERY_SECOND, "--tz", "Asia/Tokyo", cwd=tmp_path)
    assert made.returncode == 0, made.stderr
    tally = tmp_path / "tally.txt"
    await eventually(lambda: tally.exists() and tally.read_text().startswith("||"))
    (shown,) = json.loads(stack.cli("plans", "schedule", "tally", "--json").stdout)
    await client.plans.unschedule("tally")
    assert shown["last_run"].endswith("+09:00") and shown["next_run"].endswith("+09:00")
    second, first = [await client.get(run.id) for run in (await client.tasks(project=str(tmp_path)))[-2:]]
    ended = next(fact.time for fact in await client.events(first.id) if fact.type == "planning.plan_completed")
    assert (first.created_by, ended < second.created_at) == ("system", True)
    assert [path.name for path in tmp_path.iterdir()] == ["tally.txt"]


async def test_a_schedule_catches_up_once_and_notifies_of_a_failure(client, stack, tmp_path):
    await client.plans.save("yearly", goal_with(step("read", "read_file", path="gone.txt")).plan)
    schedule = await client.plans.schedule("yearly", "0 0 1 1 *", "UTC", tmp_path, autonomy=4)
    missed_three = schedule.model_copy(update={"since": schedule.since - timedelta(days=3 * 366)})
    await client._link.ask(PUT_TRIGGER, PutTrigger(trigger=missed_three))
    log = stack.home / "notified.jsonl"
    await eventually(lambda: log.exists() and '"task": "yearly-' in log.read_text())
    await asyncio.sleep(2.5)
    await client.plans.unschedule("yearly")
    assert [run.status for run in await client.tasks(project=str(tmp_path))] == ["failed"]


@pytest.mark.parametrize(("cron", "zone", "named"), [("daily", "UTC", "cron"), ("0 7 * * *", "Mars/Olympus", "zone")])
async def test_a_bad_schedule_is_refused(client, tmp_path, cron, zone, named):
    with pytest.raises(PlanloopError, match=named):
        await client.plans.schedule("any", cron, zone, tmp_path)
