"""Watches, the runs of schedules, and the dates and empty globs of plans that run unattended."""

import json
import zipfile
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import asyncpg
import pytest
from pydantic_core import to_json

from planloop import PlanloopError
from planloop._stack.control import stack_info
from planloop_contracts.triggers import PUT_TRIGGER, PutTrigger
from tests.support.running import eventually, goal_with, step, webhook_receiver

READ = step("read", "read_file", path="{{inputs.file}}")


@pytest.fixture
async def watch(client, tmp_path):
    """Saves and approves a plan, and watches tmp_path/inbox with it."""

    async def set_up(name, *steps, paths=(), **terms):
        saved = await client.plans.save(name, goal_with(*steps).plan)
        await client.plans.approve(name, saved.version, paths)
        return await client.triggers.watch(name, "inbox", tmp_path, settle_seconds=0, **terms)

    (tmp_path / "inbox").mkdir()
    yield set_up
    for status in await client.triggers.all():
        if status.trigger.folder.path == str(tmp_path):
            await client.triggers.remove(status.trigger.name)


async def ended_runs(client, name, count):
    """Oldest first, once there are that many and all have been announced."""

    async def probe():
        runs = await client.triggers.runs(name)
        return len(runs) >= count and all(run.has_ended and run.is_announced for run in runs) and runs[::-1]

    return await eventually(probe)


async def status_of(client, name, field):
    return next(getattr(each, field) for each in await client.triggers.all() if each.trigger.name == name)


def drop(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.txt").write_text(text)


async def test_files_become_rows_and_move_and_a_bad_one_is_shown_and_retried(client, stack, tmp_path, watch):
    inbox, sheet, odd = tmp_path / "inbox", tmp_path / "bills.csv", "c [1] {{x}}"
    drop(inbox, a="who,sum\nAda,1", bad="Dear all", **{odd: '{"who": "Cy", "sum": 3}'})
    (tmp_path / "done").mkdir()
    drop(tmp_path / "done", a="An older one")
    (lock := tmp_path / ".~lock.bills.csv#").touch()
    save = step("save", "save_table", path="bills.csv", table="{{read}}")
    await client.plans.save("bills", goal_with(READ, save).plan)
    with webhook_receiver() as hook:
        arguments = "watch bills inbox --append bills.csv --move done --approve --settle 0 --notify"
        made = stack.cli(*arguments.split(), f"http://{hook.address}/key-of-the-hook", cwd=tmp_path)
        assert made.returncode == 0, made.stderr
        assert "bills.csv is open" in await eventually(lambda: status_of(client, "bills", "problem"))
        assert not sheet.exists()
        lock.unlink()
        runs = await ended_runs(client, "bills", 3)
    assert sheet.read_text() == "who,sum\nAda,1\nCy,3\n"
    assert sorted(path.name for path in (tmp_path / "done").iterdir()) == ["a (2).txt", "a.txt", f"{odd}.txt"]
    assert runs[0].result == "Added 1 row to bills.csv. Moved to done/a (2).txt."
    assert [(news["about"], news["file"]) for _, news in hook.received] == [
        ("blocked", ""),
        ("completed", "inbox/a.txt"),
        ("failed", "inbox/bad.txt"),
        ("completed", f"inbox/{odd}.txt"),
    ]
    listed = stack.cli("triggers").stdout
    assert "inbox/bad.txt failed: the plan's last step gives no rows" in listed and "1 failed" in listed
    seen = listed + str(await client.triggers.all()) + (stack.home / "logs" / "host.log").read_text()
    assert "key-of-the-hook" not in seen

    await client.triggers.retry("bills", "bad.txt")
    assert [run.state for run in await ended_runs(client, "bills", 4)][3:] == ["failed"]
    drop(inbox, bad="who,sum\nBo,2")
    await ended_runs(client, "bills", 5)
    assert sheet.read_text() == "who,sum\nAda,1\nCy,3\nBo,2\n" and list(inbox.iterdir()) == []
    assert await status_of(client, "bills", "failed") == []
    drop(inbox, a="who,sum\nAl,4")
    await ended_runs(client, "bills", 6)
    drop(inbox, a="who,sum\nAda,1")
    again = (await ended_runs(client, "bills", 7))[-1]
    assert (again.state, again.result) == ("skipped", "It was done before, and moved to done/a (2).txt.")


async def test_a_change_runs_again_but_no_rename_touch_or_own_output_does(client, tmp_path, watch):
    inbox = tmp_path / "inbox"
    drop(inbox, a="one", b="two")
    copy = step("copy", "write_file", path="{{inputs.file}}.copy", text="{{read}}")
    await watch("copies", READ, copy, paths=["inbox/*.copy"])
    seen = (await ended_runs(client, "copies", 2))[1].file
    (inbox / "b.txt").touch()

    async def is_seen_anew():
        return (await client.triggers.runs("copies"))[0].file != seen

    await eventually(is_seen_anew)
    (inbox / "b.txt").rename(inbox / "c.txt")
    await ended_runs(client, "copies", 3)
    drop(inbox, a="three")
    assert [(run.file.path, run.state) for run in await ended_runs(client, "copies", 4)] == [
        ("inbox/a.txt", "done"),
        ("inbox/b.txt", "done"),
        ("inbox/c.txt", "skipped"),
        ("inbox/a.txt", "done"),
    ]
    assert (inbox / "a.txt.copy").read_text() == "three"
    with pytest.raises(PlanloopError, match="is a watch"):
        await client.plans.unschedule("copies")


async def test_a_protected_sheet_asks_and_an_edit_meanwhile_is_kept(client, tmp_path, watch):
    (sheet := tmp_path / "secrets" / "pay.csv").parent.mkdir()
    sheet.write_text("who,sum\nAda,1\n")
    drop(tmp_path / "inbox", b="who,sum\nBo,2")
    await watch("pay", READ, append=sheet)

    async def asked(but=None):
        waiting = [run for run in await status_of(client, "pay", "under_way") if run.waits and run.delivery != but]
        return waiting and await client.get(waiting[0].delivery)

    first = await eventually(asked)
    assert "protected" in {concern.kind for concern in first.requests[0].concerns}
    sheet.write_text("who,sum\nAda,10\n")
    await client.approve(first.requests[0])
    await client.approve((await eventually(lambda: asked(but=first.id))).requests[0])
    (run,) = await ended_runs(client, "pay", 1)
    assert (sheet.read_text(), list(sheet.parent.iterdir())) == ("who,sum\nAda,10\nBo,2\n", [sheet])
    await client.undo(run.delivery)
    assert sheet.read_text() == "who,sum\nAda,10\n"


async def test_protected_rows_stay_private_and_come_once_if_a_failed_file_is_renamed(client, tmp_path, watch):
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets" / "wages.csv").write_text("earner,wage\nAdalbert,1\n")
    (sheet := tmp_path / "out.csv").write_text("x,y\n1,2\n")
    drop(inbox := tmp_path / "inbox", a="Any")

    async def approved_run(count):
        runs = await client.triggers.runs("wages")
        for request in (await client.get(runs[0].id)).requests if runs and runs[0].waits else ():
            await client.approve(request)
        return len(runs) == count and runs[0].is_announced and runs[0]

    with webhook_receiver() as hook:
        wages = step("wages", "read_file", path="secrets/wages.csv")
        await watch("wages", READ, wages, append=sheet, notify=[f"http://{hook.address}"])
        assert "earner" in (await eventually(lambda: approved_run(1))).result
        sheet.unlink()
        (inbox / "a.txt").rename(inbox / "b.txt")
        run = await eventually(lambda: approved_run(2))
    assert await client.triggers.retry("wages") == [] and sheet.read_text() == "earner,wage\nAdalbert,1\n"
    assert "failed" in str(hook.received) and "earner" not in str(hook.received)
    await client.export(run.delivery, tmp_path / "delivery.zip")
    with zipfile.ZipFile(tmp_path / "delivery.zip") as archive:
        assert not any(b"Adalbert" in archive.read(name) for name in archive.namelist())


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"append": "../out.csv"}, "outside the workspace"),
        ({"append": "out.pdf"}, "must end in .csv"),
        ({"append": "{{run:mnth}}.csv"}, "not one of a run's dates"),
        ({"move": "inbox/"}, "another folder"),
        ({"file_input": "path"}, "no input path"),
    ],
)
async def test_a_watch_that_cannot_work_is_refused(watch, terms, cause):
    with pytest.raises(PlanloopError, match=cause):
        await watch("refused", READ, **terms)


async def test_a_late_run_has_the_dates_of_its_latest_due_time_and_notifies_of_success(client, stack, tmp_path):
    await client.plans.save("monthly", goal_with(step("a", "echo", text="{{run:date}} {{run:time}}")).plan)
    notify = ["command:cat >> monthly.jsonl"]
    made = await client.plans.schedule("monthly", "30 0 1 * *", "UTC", tmp_path, autonomy=4, notify=notify)
    late = made.model_copy(update={"since": made.since - timedelta(days=100)})
    await client._link.ask(PUT_TRIGGER, PutTrigger(trigger=late))
    (run,) = await ended_runs(client, "monthly", 1)
    assert run.result == f"{datetime.now(UTC) - timedelta(minutes=30):%Y-%m}-01 003000"
    news = json.loads((stack.home / "monthly.jsonl").read_text())
    assert (news["about"], news["task"], news["message"]) == ("completed", run.id, run.result)
    assert (await status_of(client, "monthly", "next_run")).day == 1
    await client.triggers.remove("monthly")


async def test_the_run_that_an_earlier_releases_schedule_left_is_written_back(client, stack, tmp_path):
    task = await client.submit(goal_with(step("w", "write_file", path="made.txt", text="x")), tmp_path)
    stored = {"name": "older", "plan": "p", "cron": "0 3 29 2 *", "timezone": "UTC", "folder": task.folder}
    stored |= {"project": "p", "autonomy": 4, "since": task.created_at, "last_task": task.id, "last_run": None}
    migration = (files("planloop_ledger.store") / "migrations" / "010_trigger_runs.sql").read_text()
    database = await asyncpg.connect(stack_info(stack.settings).postgres_dsn)
    await database.execute("INSERT INTO schedules VALUES ('older', $1)", to_json(stored).decode())
    await database.execute(migration[migration.index("INSERT") :].replace(";", " WHERE name = 'older'"))
    await database.close()
    (run,) = await ended_runs(client, "older", 1)
    assert (run.id, run.state, (tmp_path / "made.txt").read_text()) == (task.id, "done", "x")
    await client.plans.unschedule("older")


async def test_a_fork_keeps_the_dates_of_its_task(client):
    task = await client.run(goal_with(step("a", "echo", text="{{run:date}} {{run:time}}")))
    await eventually(lambda: task.answer != f"{datetime.now():%Y-%m-%d %H%M%S}")
    assert (await client.wait((await client.fork(task.id, at=1)).id)).answer == task.answer


async def test_dates_name_files_and_filter_rows_and_an_empty_glob_may_be_no_failure(client):
    query = "SELECT SUM(n) AS n FROM t WHERE day >= {{run:last_month_start}} AND day < {{run:month_start}}"

    def run(glob, allow_empty):
        total = step("sum", "sql", {"allow_empty": allow_empty}, path=glob, query=query)
        save = step("save", "save_table", path="sum-{{run:last_month}}.csv", table="{{sum}}")
        files = {"sales-2026.csv": "day,n\n2026-01-31,1\n2026-02-28,2\n2026-03-01,4\n"}
        return client.run(goal_with(total, save, files=files, as_of="2026-03-05"))

    task = await run("sales-{{run:year}}*.csv", True)
    assert (task.steps[0].result, [change.path for change in task.files]) == ("2", ["sum-2026-02.csv"])
    task = await run("new/*.csv", True)
    assert (task.outcome, task.answer, task.files) == ("done", "Nothing to do: no file matches new/*.csv.", [])
    assert (await run("new/*.csv", False)).error.code == "file_not_found"
    saved = step("q", "saved_query", {"allow_empty": True}, tables={"t": "new/*.csv"}, sql="SELECT * FROM t")
    assert (await client.run(goal_with(saved))).answer == task.answer
