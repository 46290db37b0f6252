"""Brings a task's changes into a user's folder, and takes them out again, without losing anything of the user's."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal
from uuid import uuid4

from planloop_contracts.base import Message
from planloop_contracts.files import FileChange, FileEntry, workspace_path
from planloop_workspace.snapshot import entry_of

Read = Callable[[str], bytes]


class FileOutcome(Message):
    path: str
    action: Literal["written", "deleted", "unchanged", "beside", "kept", "failed"]
    message: str | None = None
    """For `beside`, `kept` and `failed`: what happened instead, and why."""


def write_back(root: Path, changes: Iterable[FileChange], read: Read, task_id: str) -> list[FileOutcome]:
    """Doing it twice changes nothing more."""
    return [_guarded(_apply, root, change, read, task_id) for change in _deletions_first(changes)]


def undo(root: Path, changes: Iterable[FileChange], read: Read, task_id: str) -> list[FileOutcome]:
    reversals = (FileChange(path=change.path, before=change.after, after=change.before) for change in changes)
    return [_guarded(_revert, root, reversal, read, task_id) for reversal in _deletions_first(reversals)]


def _deletions_first(changes: Iterable[FileChange]) -> list[FileChange]:
    return sorted(changes, key=lambda change: change.after is not None)


def _guarded(
    act: Callable[[Path, FileChange, Read, str], FileOutcome], root: Path, change: FileChange, read: Read, task_id: str
) -> FileOutcome:
    target = root.resolve() / workspace_path(change.path)
    if target.parent.resolve() != target.parent:
        return FileOutcome(path=change.path, action="kept", message=f"{change.path} lies behind a link: not written")
    try:
        outcome = act(target, change, read, task_id)
    except OSError as error:
        return FileOutcome(path=change.path, action="failed", message=f"cannot write {change.path}: {error.strerror}")
    with suppress(OSError):
        for emptied in Path(change.path).parents[:-1] if outcome.action == "deleted" else ():
            (root / emptied).rmdir()
    return outcome


def _apply(target: Path, change: FileChange, read: Read, task_id: str) -> FileOutcome:
    if outcome := _replace_if_untouched(target, change, read):
        return outcome
    if change.after is None:
        return FileOutcome(path=change.path, action="kept", message=f"{change.path} changed meanwhile: not deleted")
    beside = _beside(target, task_id)
    _replace_if_untouched(beside, FileChange(path=change.path, before=None, after=change.after), read)
    message = f"{change.path} is not as the task saw it, so it stays; the task's version is beside it, in {beside.name}"
    return FileOutcome(path=change.path, action="beside", message=message)


def _revert(target: Path, reversal: FileChange, read: Read, task_id: str) -> FileOutcome:
    if reversal.before and _holds(beside := _beside(target, task_id), reversal.before):
        beside.unlink()
        return FileOutcome(path=reversal.path, action="kept", message=f"removed {beside.name}; {reversal.path} stays")
    message = f"{reversal.path} changed after the task wrote it: left as it is"
    return _replace_if_untouched(target, reversal, read) or FileOutcome(
        path=reversal.path, action="kept", message=message
    )


def _beside(target: Path, task_id: str) -> Path:
    return target.with_name(f"{target.stem[:40]}.planloop-{task_id}{target.suffix}")


def _holds(target: Path, entry: FileEntry | None) -> bool:
    if entry is None:
        return not os.path.lexists(target)
    return not target.is_symlink() and target.is_file() and entry_of(target).digest == entry.digest


def _replace_if_untouched(target: Path, change: FileChange, read: Read) -> FileOutcome | None:
    before, after = change.before, change.after
    new_mode = after.mode if before and after and before.mode != after.mode else None
    if _holds(target, after):
        if new_mode is None or target.stat().st_mode & 0o777 == new_mode:
            return FileOutcome(path=change.path, action="unchanged")
        target.chmod(new_mode)
        return FileOutcome(path=change.path, action="written")
    if not _holds(target, before):
        return None
    if after is None:
        target.unlink()
        return FileOutcome(path=change.path, action="deleted")
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = target.with_name(f".planloop-{uuid4().hex}")
    try:
        with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, after.mode)) as file:
            file.write(read(after.digest))
            file.flush()
            os.fsync(file.fileno())
        if before:
            staged.chmod(target.stat().st_mode & 0o777 if new_mode is None else new_mode)
        # Writing took time, in which the user may have saved the file.
        if not _holds(target, before):
            return None
        staged.replace(target)
    finally:
        staged.unlink(missing_ok=True)
    return FileOutcome(path=change.path, action="written")
