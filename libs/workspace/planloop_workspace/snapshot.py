"""A folder's files: most by their SHA-256, to be uploaded now, and the others only listed."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from mimetypes import guess_type
from pathlib import Path
from posixpath import basename, dirname, splitext
from typing import Literal

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import LARGE_BYTES, FileEntry, Manifest, composed, digest_of
from planloop_contracts.limits import MIB, Limits
from planloop_workspace.listing import Listing, holds_key
from planloop_workspace.selection import Selection


@dataclass(frozen=True)
class _Budget:
    files: int
    bytes: int

    def covers(self, statuses: Mapping[str, os.stat_result]) -> bool:
        return len(statuses) <= self.files and sum(status.st_size for status in statuses.values()) <= self.bytes


_SMALL_FOLDER = _Budget(5000, 64 * MIB)
_SAMPLE = _Budget(500, 32 * MIB)
"""What is uploaded of any other folder: enough for the planner to see what it holds."""


class Snapshot:
    def __init__(
        self,
        selection: Selection,
        paths: Iterable[str],
        limits: Limits,
        listing: Listing,
        named_in: str = "",
        *,
        eager: bool = False,
    ) -> None:
        """The files whose names are in `named_in` are uploaded first.

        With `eager`, so is every file with text, if the limits allow it.
        """
        self._root = selection.root
        self._paths: dict[str, tuple[str, int]] = {}
        try:
            statuses = _statuses(self._root, paths, limits)
            uploaded = _to_upload(statuses, composed(named_in), limits, eager)
            listed = listing.add(self._root, {path: s for path, s in statuses.items() if path not in uploaded})
            self.manifest: Manifest = {}
            for path, status in statuses.items():
                entry = listed.get(path) or self._entry_of(path, status)
                is_excluded = path in selection.excluded and not entry.private
                self.manifest[path] = entry.model_copy(update={"private": "excluded"}) if is_excluded else entry
        except OSError as error:
            raise PlanloopError("bad_input", f"cannot read {error.filename}: {error.strerror}") from None

    def read(self, digest: str) -> bytes | Path:
        """A path for a file that is too large to hold in memory. The ledger checks its digest."""
        name, size = self._paths[digest]
        if (path := self._root / name).is_file():
            if size > LARGE_BYTES:
                return path
            if digest_of(data := path.read_bytes()) == digest:
                return data
        raise PlanloopError("workspace_changed", f"{path} changed while it was being read; try again")

    def _entry_of(self, path: str, status: os.stat_result) -> FileEntry:
        private: Literal["key"] | None = "key" if holds_key(self._root, path, status.st_size) else None
        with (self._root / path).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            self._paths[digest] = path, file.tell()
            mode, date = status.st_mode & 0o777, status.st_mtime_ns
            return FileEntry(digest=digest, size=file.tell(), mode=mode, private=private, modified_ns=date)


def may_hold_text(name: str, size: int) -> bool:
    """By its name. A large file must be of a type that is known to."""
    from planloop_workspace.documents.formats import is_packed, is_picture
    from planloop_workspace.tables.formats import is_table

    if is_table(name) or (is_packed(name) and not is_picture(name)):
        return True
    kind = (guess_type(name)[0] or "").partition("/")[0]
    return kind == "text" if size > LARGE_BYTES else kind not in ("video", "audio")


def _statuses(root: Path, paths: Iterable[str], limits: Limits) -> dict[str, os.stat_result]:
    statuses = {}
    for path in paths:
        statuses[path] = os.lstat(f"{root}/{path}")
        if len(statuses) > limits.max_listed_files:
            ((fullest, count),) = Counter(path.partition("/")[0] for path in statuses).most_common(1)
            where = f", at least {count:,} of them in {fullest}/" if count > 1 else ""
            raise PlanloopError(
                "limit_exceeded",
                f"the workspace {root} has more than {limits.max_listed_files:,} files{where}. Choose a smaller "
                "folder, name some in a .gitignore there, or raise the setting max_listed_files",
            )
    return statuses


def _to_upload(statuses: Mapping[str, os.stat_result], text: str, limits: Limits, eager: bool) -> set[str]:
    def within_limits(budget: _Budget) -> _Budget:
        """Half of them is left for what the task writes."""
        return _Budget(
            min(budget.files, limits.max_workspace_files // 2), min(budget.bytes, limits.max_workspace_bytes // 2)
        )

    small = {path: status for path, status in statuses.items() if status.st_size <= LARGE_BYTES}
    if eager:
        texts = small | {p: s for p, s in statuses.items() if p not in small and may_hold_text(p, s.st_size)}
        if _Budget(limits.max_workspace_files, limits.max_workspace_bytes).covers(texts):
            return set(texts)
    if within_limits(_SMALL_FOLDER).covers(small):
        return set(small)
    seen = Counter[tuple[str, str]]()

    def rank(path: str) -> tuple[bool, int, int, int]:
        """Those that are named, and then a few of each type from each folder."""
        seen[kind := (dirname(path), splitext(path)[1])] += 1
        return composed(basename(path)) not in text, seen[kind], path.count("/"), small[path].st_size

    budget, chosen, total = within_limits(_SAMPLE), set[str](), 0
    for path in sorted(small, key=rank):
        if len(chosen) < budget.files and total + small[path].st_size <= budget.bytes:
            chosen.add(path)
            total += small[path].st_size
    return chosen
