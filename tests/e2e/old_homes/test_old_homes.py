"""What an earlier release stored opens whole, and its unfinished tasks go on. make_home.py made the archives."""

import json
import zipfile
from datetime import timedelta
from pathlib import Path

import asyncpg
import pytest

from planloop import Goal, PlanloopError, connect
from planloop._stack.control import stack_info
from planloop_ledger import retention
from planloop_ledger.store import blobs
from tests.e2e.old_homes.reading import read_home
from tests.support.running import eventually, goal_with, step
from tests.support.scripted_model import ScriptedModel
from tests.support.stack import Stack


def lost(old, new, place="home"):
    """Where `new` lacks or alters something of `old`. It may add fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [found for key in old for found in lost(old[key], new.get(key, "absent"), f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [found for i, pair in enumerate(zip(old, new, strict=True)) for found in lost(*pair, f"{place}[{i}]")]
    return [] if old == new else [f"{place}: {str(old)[:200]} became {str(new)[:200]}"]


def relocated(archive, backup, root):
    """Copies the backup, with `root` for the place where it was made. Returns what is expected of it."""
    with zipfile.ZipFile(archive) as source, zipfile.ZipFile(backup, "w") as copy:
        old, new = json.loads(source.read("expected.json"))["root"].encode(), str(root).encode()
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new))
        return json.loads(copy.read("expected.json"))


def texts_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("archive", sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
async def test_an_old_home_opens_whole_and_goes_on(archive, tmp_path, monkeypatch):
    expected = relocated(archive, tmp_path / "all.zip", tmp_path)
    for memory in expected["stored"]["memories"].values():
        # The field was renamed, and must hold what it held.
        memory["dependencies"] = memory.pop("footing", memory.get("dependencies"))
        if (memory["kind"], memory["source"]) == ("lesson", "person"):
            memory["kind"] = "rule"
    names, folder = expected["names"], tmp_path / "folder"
    for name, text in expected["after"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    stack = Stack(tmp_path / "home", {})
    (stack.home / "config.yaml").unlink()
    restored = stack.cli("restore", tmp_path / "all.zip")
    assert restored.returncode == 0, restored.stderr
    assert "shop_key" in stack.cli("secrets", "list").stdout

    with ScriptedModel(lambda _: "A later reply.") as model:
        stack.env["PLANLOOP_EXECUTORS"] = json.dumps([{"backend": "openai", "url": model.url}])
        with stack:
            async with connect(stack.home) as client:
                assert lost(expected["stored"], await read_home(client, names.values())) == []

                await client.undo(names["written"])
                assert texts_in(folder) == expected["before"]
                (out := tmp_path / "out").mkdir()
                await client.pull(names["unpulled"], out)
                assert texts_in(out) == {"kept.txt": expected["before"]["long.txt"]}
                assert "+Tuesday" in await client.diff(await client.get(names["written"]))

                await client.resume(names["paused"])
                for name in ("waiting", "paused"):
                    while (task := await client.wait(names[name])).requests:
                        await client.approve(task.requests[0])
                    assert task.status == "completed", task.error
                assert task.answer == "A later reply." and "nut,6" in json.dumps(model.requests[-1])
                assert "10" in (folder / "total.txt").read_text()

                fork = await client.wait((await client.fork(names["long"], at=1)).id)
                assert (await client.result(fork)).decode() == expected["before"]["long.txt"]
                assert (await client.run(Goal(goal="Greet", plan="greet"))).answer == "Hello, you"
                assert (await client.plans.save_from("short", names["planned"])).model_steps == ["answer"]

                monkeypatch.setattr(blobs, "UNUSED_FOR", timedelta())
                await check_that_only_a_request_prunes_it(stack, client, names, tmp_path)


async def check_that_only_a_request_prunes_it(stack, client, names, tmp_path):
    """Here, since pruning everything would disturb the shared stack."""
    (folder := tmp_path / "later").mkdir()
    for number in range(20):
        (folder / f"{number}.txt").write_text(f"File {number}")
    edit = await client.run(goal_with(step("save", "write_file", path="3.txt", text="Edited")), folder)
    async with asyncpg.create_pool(stack_info(stack.settings).postgres_dsn, min_size=1) as pool:
        await eventually(lambda: pool.fetchval("SELECT bool_and(settled) FROM tasks"))
        await retention.prune_to_fit(pool, limit_bytes=1, undo_days=30)
        with pytest.raises(PlanloopError, match=r"0\.txt of task .* was pruned"):
            await client.fork(edit.id)
        assert "-File 3" in await client.diff(edit)
        await retention.prune_to_fit(pool, limit_bytes=1, undo_days=0)
        with pytest.raises(PlanloopError, match="pruned"):
            await client.undo(edit.id)
    assert (folder / "3.txt").read_text() == "Edited" and (await client.get(edit.id)).answer == edit.answer
    assert await client.export(names["planned"], tmp_path / "whole.zip") == []

    assert (await client.prune(days=0)).freed_bytes > 0
    (note,) = await client.export(names["planned"], tmp_path / "pruned.zip")
    assert "pruned" in note and "memo.md" in note
    assert len(await client.result(await client.get(names["long"]))) > 100_000
    assert "+Tuesday" in await client.diff(await client.get(names["written"])), "it was undone, so it is unpulled"
