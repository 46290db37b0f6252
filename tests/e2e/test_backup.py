"""A backup of a running stack, restored into an empty home."""

import asyncpg

from planloop import connect
from planloop_ledger.store import upkeep
from tests.support.running import goal_with, step
from tests.support.stack import Stack


async def test_a_restored_home_has_the_tasks_files_and_secrets_and_goes_on(tmp_path):
    text, file = "A NUL \0, a tab \t, a backslash \\N and ünicode\n" * 5000, tmp_path / "all.zip"
    with Stack(tmp_path / "old", {"executors": []}) as old:
        async with connect(old.home) as client:
            done = await client.run(goal_with(step("save", "write_file", path="kept.txt", text=text)))
            waiting = await client.run(goal_with(step("say", "echo", text="later"), autonomy=2))
        old.cli("secrets", "set", "key", input="a-long-enough-secret")
        assert old.cli("backup", file).returncode == 0 and file.stat().st_mode & 0o077 == 0
        assert "exists already" in old.cli("backup", file).stderr
        database = await asyncpg.connect(old.status()["postgres_dsn"])
        tables = await database.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        await database.close()
        assert {name for (name,) in tables} == {"migrations", *upkeep._TABLES}
    assert "already holds work" in old.cli("restore", file).stderr

    new = Stack(tmp_path / "new", {})
    (new.home / "config.yaml").unlink()
    (tmp_path / "cut.zip").write_bytes(file.read_bytes()[:-200])
    assert "not a whole planloop backup" in new.cli("restore", tmp_path / "cut.zip").stderr
    restored = new.cli("restore", file)
    assert restored.returncode == 0 and "had not ended: 1." in restored.stderr
    assert "key" in new.cli("secrets", "list").stdout
    with new:
        async with connect(new.home) as client:
            await client.approve(waiting.requests[0])
            assert (await client.wait(waiting.id)).answer == "later"
            (tmp_path / "out").mkdir()
            await client.pull(done.id, tmp_path / "out")
    assert (tmp_path / "out" / "kept.txt").read_text() == text
