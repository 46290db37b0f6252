"""The writable copy of a step's files that its code works in."""

import asyncio
import os
import re
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import digest_of, workspace_path
from planloop_contracts.limits import Limits
from planloop_runtime.disk import remove_tree
from planloop_runtime.seat import scratch_root
from planloop_runtime.worker.context import StepContext

_WHAT = "the workspace, with what the code wrote,"
_MAX_DEPTH = 100
_CACHE = re.compile(r"(?:^|/)(?:__pycache__|\.\w*_?cache|\.hypothesis)/")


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


async def copy_in(step: StepContext, folder: Path, paths: Iterable[str] | None = None) -> None:
    located = await step.files.locate(step.files.own if paths is None else paths)

    def copy() -> None:
        for parent in {(folder / name).parent for name in located}:
            parent.mkdir(parents=True, exist_ok=True)
        for name, blob in located.items():
            shutil.copyfile(blob, folder / name)
            (folder / name).chmod(step.files.manifest[name].mode)

    await finish_in_thread(copy)


def measure(folder: Path) -> tuple[int, int]:
    """How many things it holds, and their bytes."""
    count = size = 0
    for _, status in _walk(folder, unlock=False):
        count, size = count + 1, size + status.st_size
    return count, size


def check_growth(folder: Path, limits: Limits) -> None:
    """Stops running code from filling the disk. It may use twice the limits for files that it deletes again."""
    count, size = measure(folder)
    if count > 2 * limits.max_workspace_files + 1000:
        limits.enforce("max_workspace_files", count, _WHAT)
    if size > 2 * limits.max_workspace_bytes:
        limits.enforce("max_workspace_bytes", size, _WHAT)


async def copy_back(step: StepContext, folder: Path) -> None:
    """Records what the code changed. Call it only once the code has ended, so that what was checked stays true."""
    await finish_in_thread(lambda: _record(step, folder, *_survey(step, folder)))


def _survey(step: StepContext, folder: Path) -> tuple[dict[str, os.stat_result], set[str]]:
    """The files to keep, and the paths at which something else stands."""
    files, others = {}, set()
    for name, status in _walk(folder, unlock=True):
        if stat.S_ISDIR(status.st_mode) or (_CACHE.search(name) and name not in step.files.manifest):
            continue
        if not stat.S_ISREG(status.st_mode):
            others.add(name)
        elif ".git" in name.lower().split("/"):
            step.warn("What the code wrote under .git was not kept.")
        else:
            files[workspace_path(name)] = status
    if others:
        step.warn(f"Links and special files are not kept: {', '.join(map(repr, sorted(others)[:5]))}.")
    step.settings.enforce("max_workspace_files", len(files), _WHAT)
    step.settings.enforce("max_workspace_bytes", sum(status.st_size for status in files.values()), _WHAT)
    return files, others


def _record(step: StepContext, folder: Path, files: Mapping[str, os.stat_result], others: set[str]) -> None:
    for name in step.files.own.keys() - files.keys() - others:
        step.files.delete(name)
    for name, status in files.items():
        mode = status.st_mode & 0o777
        if not mode & stat.S_IRUSR:
            (folder / name).chmod(0o400)
        data, before = (folder / name).read_bytes(), step.files.manifest.get(name)
        if before is None or before.mode != mode or before.digest != digest_of(data):
            step.files.write(name, data, mode)


def _walk(root: Path, *, unlock: bool) -> Iterator[tuple[str, os.stat_result]]:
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
