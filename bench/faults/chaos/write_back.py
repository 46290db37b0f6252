"""Kills the client while it writes a task's changes back or undoes them, and counts what the folder lost."""

import asyncio
import os
import random
import sys
from collections import Counter
from pathlib import Path

import planloop
from planloop_contracts.goal import parse_goal

FAULTS = ("files_lost", "wrong_after_pull", "wrong_after_undo")
_FILES = 1500
_POLL_SECONDS = 0.002
_CHANGES = """
import os
os.rename('inbox', 'archive')
os.rename('a', 'c'); os.rename('b', 'a'); os.rename('c', 'b')
os.rename('notes', 'n'); os.mkdir('notes'); os.rename('n', 'notes/notes')
os.rename('film.mp4', 'Film.mp4')
open('log', 'a').write(' and more')
"""
Picture = dict[str, tuple[int, int, bytes]]


def _lay_out(folder: Path) -> None:
    (folder / "inbox").mkdir(parents=True, mode=0o700)
    for name in (*(f"inbox/{number}.txt" for number in range(_FILES)), "a", "b", "notes", "log", "film.mp4"):
        (folder / name).write_text(f"the only copy of {name}")
    os.truncate(folder / "film.mp4", 2**31)


def _picture(folder: Path) -> Picture:
    """The mode, date and first bytes of everything in it."""
    picture = {}
    for path in folder.rglob("*"):
        status, start = path.stat(), b""
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(100)
        picture[path.relative_to(folder).as_posix()] = status.st_mode, status.st_mtime_ns, start
    return picture


def _contents(picture: Picture) -> dict[str, bytes]:
    return {path: start for path, (_, _, start) in picture.items()}


async def _killed(home: Path, command: str, task_id: str, journal_bytes: int) -> bool:
    """Runs the command, and kills it once the journals have grown by that much. Tells whether it got that far."""

    def written() -> int:
        return sum(path.stat().st_size for path in home.glob("write-backs/*.jsonl"))

    goal, quiet = written() + journal_bytes, asyncio.subprocess.DEVNULL
    arguments, environment = ("-m", "planloop", command, task_id), os.environ | {"PLANLOOP_HOME": str(home)}
    process = await asyncio.create_subprocess_exec(sys.executable, *arguments, env=environment, stderr=quiet)
    while process.returncode is None and written() < goal:
        await asyncio.sleep(_POLL_SECONDS)
    if is_running := process.returncode is None:
        process.kill()
    await process.wait()
    return is_running


async def kill_clients(client: planloop.Client, home: Path, folder: Path, kills: int, seed: int) -> Counter[str]:
    """In turn: a killed pull is finished, a killed pull is undone, and a killed undo is finished."""
    counts, chance = Counter[str](), random.Random(seed)
    if not kills:
        return counts
    _lay_out(folder)
    original = _picture(folder)
    plan = {"steps": [{"id": "tidy", "tool": "python", "args": {"code": _CHANGES}}]}
    task = await client.run(parse_goal({"goal": "Tidy up", "autonomy": 4, "plan": plan}), folder)
    assert task.pulled, task.error or task.warnings
    finished, (journal,) = _contents(_picture(folder)), home.glob(f"write-backs/{task.id}.*.jsonl")
    whole = journal.stat().st_size
    await client.undo(task.id)
    for turn in range(kills):
        if turn % 3 == 2:
            await client.pull(task.id)
        command = "undo" if turn % 3 == 2 else "pull"
        counts["clients_killed"] += await _killed(home, command, task.id, chance.randrange(1, whole))
        present = {start.removesuffix(b" and more") for start in _contents(_picture(folder)).values()}
        counts["files_lost"] += len(set(_contents(original).values()) - present)
        if turn % 3 == 0:
            await client.pull(task.id)
            counts["wrong_after_pull"] += _contents(_picture(folder)) != finished
        if (task := await client.get(task.id)).pulled or task.partial:
            await client.undo(task.id)
        counts["wrong_after_undo"] += _picture(folder) != original
    return counts
