"""Scratch folders, and copies of a step's files in them."""

import asyncio
import os
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from planloop_contracts.base import PlanloopError
from planloop_runtime.disk import remove_tree
from planloop_runtime.seat import scratch_root
from planloop_runtime.worker.context import StepContext

_MAX_DEPTH = 100


async def finish_in_thread(work: Callable[[], object]) -> None:
    """Lets the work end before a cancellation goes on, so that no clean-up runs beside it."""
    task = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        with suppress(Exception):
            await task
        raise


@asynccontextmanager
async def scratch_folder() -> AsyncIterator[Path]:
    """An empty folder inside a private one, which keeps it private whatever modes the code sets."""
    private = Path(tempfile.mkdtemp(prefix="planloop-step-", dir=scratch_root()))
    try:
        (private / "files").mkdir()
        yield private / "files"
    finally:
        await finish_in_thread(lambda: remove_tree(private))


async def copy_in(step: StepContext, folder: Path, paths: Iterable[str], spelled: Callable[[str], str] = str) -> None:
    located = await step.files.locate(paths)

    def copy() -> None:
        for parent in {(folder / spelled(name)).parent for name in located}:
            parent.mkdir(parents=True, exist_ok=True)
        for name, blob in located.items():
            shutil.copyfile(blob, folder / spelled(name))
            (folder / spelled(name)).chmod(step.files.manifest[name].mode)
            if (date := step.files.manifest[name].modified_ns) is not None:
                os.utime(folder / spelled(name), ns=(date, date))

    await finish_in_thread(copy)


def measure(folder: Path) -> tuple[int, int]:
    """How many things it holds, and their bytes."""
    count = size = 0
    for _, status in walk(folder, unlock=False):
        count, size = count + 1, size + status.st_size
    return count, size


def walk(root: Path, *, unlock: bool) -> Iterator[tuple[str, os.stat_result]]:
    """Everything under a folder, never through a link. Without `unlock` it passes over what it cannot read."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        if prefix.count("/") > _MAX_DEPTH:
            raise PlanloopError("limit_exceeded", f"the code nested folders more than {_MAX_DEPTH} deep")
        try:
            if unlock:
                (root / prefix).chmod(0o700)
            with os.scandir(root / prefix) as entries:
                for entry in entries:
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(status.st_mode):
                        pending.append(f"{prefix}{entry.name}/")
                    yield prefix + entry.name, status
        except OSError as error:
            if unlock:
                raise PlanloopError("bad_path", f"cannot read the folder {prefix[:200]!r}: {error.strerror}") from None
