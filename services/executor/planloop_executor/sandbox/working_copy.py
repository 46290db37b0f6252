"""The writable copy of a step's files that its code works in."""

import asyncio
import os
import re
import stat
import unicodedata
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from posixpath import splitext

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import LARGE_BYTES, check_stored, composed, digest_of_file, workspace_path
from planloop_contracts.phrases import listed
from planloop_executor.sandbox.folder import copy_in, finish_in_thread, walk
from planloop_executor.sandbox.placeholders import Placeholders, reads_are_visible
from planloop_runtime.sandbox.programs.script import READ_LIST
from planloop_runtime.worker.context import StepContext

_WHAT = "the workspace, with what the code wrote,"
_READ_LIST_BYTES = 2**24
_CACHE = re.compile(r"(?:^|/)(?:__pycache__|\.\w*_?cache|\.hypothesis)/")


class ContentNeeded(PlanloopError):
    """The code used these placeholders' bytes, so its run counts for nothing."""

    def __init__(self, paths: set[str]) -> None:
        super().__init__("content_needed", f"the code reads {min(paths)}, which has not been uploaded")
        self.paths = paths


def first_uploads(step: StepContext) -> set[str]:
    """The listed files that code gets before it has asked: the small ones, if all of them are within the limits."""
    small = {name for name, entry in step.files.own.items() if entry.listed and entry.size <= LARGE_BYTES}
    return small if len(_within_limits(step, small)) == len(small) else set()


def further_uploads(step: StepContext, uploads: set[str], needed: set[str], *, widely: bool) -> set[str]:
    """Code that goes through many files must not start again for each, so `widely` adds others of their types."""
    files, wanted = step.files.own, uploads | needed
    check_stored({name: files[name].size for name in wanted}, step.settings, "what the code reads")
    kinds = {splitext(name)[1] for name in needed} if widely else set()
    alike = {name for name, entry in files.items() if entry.listed and splitext(name)[1] in kinds}
    return wanted | alike if len(_within_limits(step, wanted | alike)) == len(wanted | alike) else wanted


def _within_limits(step: StepContext, names: Iterable[str]) -> set[str]:
    """As many as one step may have uploaded, the smallest first."""
    chosen, room = set[str](), step.settings.max_workspace_bytes
    for size, name in sorted((step.files.manifest[name].size, name) for name in names):
        if (room := room - size) < 0 or len(chosen) == step.settings.max_workspace_files:
            break
        chosen.add(name)
    return chosen


class WorkingCopy:
    def __init__(self, step: StepContext, folder: Path, code: bytes) -> None:
        self._step, self._folder = step, folder
        self._spellings = _spellings_in(code, step.files.own)
        """The files that stand under another Unicode form of their path."""
        self._names = {spelled: name for name, spelled in self._spellings.items()}
        self._placeholders = Placeholders(folder, {}, readable=True)
        self._has_placeholders = False
        self._uploaded_sizes: list[int] = []
        self._as_copied: dict[str, tuple[int, int]] = {}

    @asynccontextmanager
    async def filled(self, uploads: set[str]) -> AsyncIterator["WorkingCopy"]:
        """The listed files that are not among `uploads` get placeholders."""
        files = self._step.files.own
        absent = {name for name, entry in files.items() if entry.listed} - uploads
        readable = not absent or reads_are_visible(self._folder.parent)
        if not readable and (absent := absent - _within_limits(self._step, absent | uploads)):
            self._step.warn(f"The code could not read {listed(sorted(absent), 3)}: too large to upload.")
        present = [name for name in files if name not in absent]
        self._uploaded_sizes = [files[name].size for name in present if files[name].listed]
        await copy_in(self._step, self._folder, present, self._spelled)
        entries = {self._spelled(name): files[name] for name in absent}
        self._has_placeholders = bool(entries)
        with Placeholders(self._folder, entries, readable=readable) as self._placeholders:
            await finish_in_thread(self._placeholders.make)
            await finish_in_thread(lambda: self._as_copied.update(self._accesses()))
            yield self

    async def files_read(self) -> set[str] | None:
        """Python code lists them itself. Of a command, they are those that it accessed or put another in place of.

        It returns None if the file system keeps no access times. Call it once the code has ended, before anything else
        opens them.
        """
        now = await asyncio.to_thread(self._accesses)
        if READ_LIST in now:
            with suppress(OSError), (self._folder / READ_LIST).open("rb") as file:
                listed = os.fsdecode(file.read(_READ_LIST_BYTES)).split("\0")
                return {self._names.get(name, name) for name in listed} & self._as_copied.keys()
        if not reads_are_visible(self._folder.parent):
            return None
        return {name for name, access in self._as_copied.items() if now.get(name, access) != access}

    def _accesses(self) -> dict[str, tuple[int, int]]:
        files = ((name, status) for name, status in walk(self._folder, unlock=False) if stat.S_ISREG(status.st_mode))
        return {self._names.get(name, name): (status.st_ino, status.st_atime_ns) for name, status in files}

    def check_running(self) -> None:
        """Stops code that has read a placeholder, or fills the disk.

        It may use twice the limits for files that it deletes again.
        """
        limits, statuses = self._step.settings, [status for _, status in walk(self._folder, unlock=False)]
        self._require_unneeded(self._placeholders.touched(statuses))
        count, size = self._stored(statuses)
        if count > 2 * limits.max_workspace_files + 1000:
            limits.enforce("max_workspace_files", count, _WHAT)
        if size > 2 * limits.max_workspace_bytes:
            limits.enforce("max_workspace_bytes", size, _WHAT)

    async def check_ended(self) -> None:
        def check() -> None:
            files = {name: status for name, status in walk(self._folder, unlock=True) if stat.S_ISREG(status.st_mode)}
            self._require_unneeded(self._placeholders.needed(files))

        if self._has_placeholders:
            await finish_in_thread(check)

    async def copy_back(self) -> None:
        """Records what the code changed. Call it only once the code has ended, so that what was checked stays true."""
        await finish_in_thread(lambda: self._record(*self._survey()))

    def _spelled(self, name: str) -> str:
        return self._spellings.get(name, name)

    def _require_unneeded(self, needed: set[str]) -> None:
        if needed:
            raise ContentNeeded({self._names.get(name, name) for name in needed})

    def _stored(self, statuses: Iterable[os.stat_result]) -> tuple[int, int]:
        """Their number and bytes, less those of the listed files, which are not the task's to store."""
        sizes = [status.st_size for status in statuses if not self._placeholders.entry_at(status)]
        return len(sizes) - len(self._uploaded_sizes), sum(sizes) - sum(self._uploaded_sizes)

    def _survey(self) -> tuple[dict[str, os.stat_result], set[str]]:
        """The files to keep, and the paths at which something else stands."""
        step, files, others = self._step, {}, set()
        for found, status in walk(self._folder, unlock=True):
            name = self._names.get(found, found)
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
        count, size = self._stored(files.values())
        step.settings.enforce("max_workspace_files", count, _WHAT)
        step.settings.enforce("max_workspace_bytes", size, _WHAT)
        return files, others

    def _record(self, files: Mapping[str, os.stat_result], others: set[str]) -> None:
        held = self._step.files
        for name in held.own.keys() - files.keys() - others:
            held.delete(name)
        changed = []
        for name, status in files.items():
            if entry := self._placeholders.entry_at(status):
                held.manifest[held.spelled(name)] = entry
                continue
            path, mode, before = self._folder / self._spelled(name), status.st_mode & 0o777, held.manifest.get(name)
            if not mode & stat.S_IRUSR:
                path.chmod(0o400)
            if before is None or before.mode != mode or held.content_digest(name) != digest_of_file(path):
                changed.append((name, path, mode))
        # Only now, since a new file replaces one whose name is the same in the other Unicode form.
        for name, path, mode in changed:
            held.write(name, path.read_bytes(), mode)


def _spellings_in(code: bytes, paths: Collection[str]) -> dict[str, str]:
    """For each path with a name that the code writes only in the other Unicode form, the path in that form."""
    if not (accented := [path for path in paths if not path.isascii()]):
        return {}
    names = {name for path in accented for name in path.split("/") if not name.isascii()}
    others = {
        name: form
        for name in names
        for form in (composed(name), unicodedata.normalize("NFD", name))
        if form.encode() in code and name.encode() not in code
    }
    spellings = {path: "/".join(others.get(name, name) for name in path.split("/")) for path in accented}
    return {path: spelled for path, spelled in spellings.items() if spelled not in paths}
