"""The home's journals of write-backs: one for each task and folder, kept for as long as the task is."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import digest_of
from planloop_contracts.task import Task
from planloop_runtime.settings import Settings
from planloop_workspace import write_back

_LOCK_POLL_SECONDS = 0.05


def _folder(settings: Settings) -> Path:
    return settings.home / "write-backs"


@asynccontextmanager
async def opened(settings: Settings, task: Task, root: Path, pulled_before: bool) -> AsyncIterator[Path]:
    """The task's journal for this folder. One write-back runs at a time in a home, since folders can overlap."""
    # A deleted task's id may be used again.
    key = digest_of(os.fsencode(f"{task.created_at.timestamp()} {root}"))[:16]
    path, lock = _folder(settings) / f"{task.id}.{key}.jsonl", FileLock(_folder(settings) / "lock", timeout=0)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        while not lock.is_locked:
            try:
                lock.acquire()
            except Timeout:
                await asyncio.sleep(_LOCK_POLL_SECONDS)
        write_back.start_journal(path, pulled_before=pulled_before)
        yield path
    except OSError as error:
        raise PlanloopError("write_failed", f"cannot write the journal {path}: {error.strerror}") from None
    finally:
        lock.release()


def task_ids(settings: Settings) -> list[str]:
    return sorted({path.name.partition(".")[0] for path in _folder(settings).glob("*.*.jsonl")})


def remove(settings: Settings, task_id: str) -> None:
    for journal in _folder(settings).glob(f"{task_id}.*"):
        journal.unlink(missing_ok=True)
