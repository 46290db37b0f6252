"""Workspaces as values: which content stands at which path."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import chain
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field, StringConstraints

from planloop_contracts.base import Message, PlanloopError
from planloop_contracts.limits import Limits

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
DEFAULT_MODE = 0o644
_MAX_NAME_BYTES = 255


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def workspace_path(path: str) -> str:
    """Returns the path as manifests spell it, or refuses one that does not name a file inside a workspace."""
    parsed = PurePosixPath(path)
    if parsed.is_absolute() or ".." in parsed.parts:
        raise PlanloopError("bad_path", f"{path!r} is outside the workspace; use a relative path without '..'")
    if any(part.lower() == ".git" for part in parsed.parts):
        raise PlanloopError("bad_path", f"{path!r} is under .git, which planloop never touches")
    encodable = path.encode(errors="replace").decode() == path
    if (
        not parsed.parts
        or "\0" in path
        or not encodable
        or any(len(p.encode()) > _MAX_NAME_BYTES for p in parsed.parts)
    ):
        raise PlanloopError("bad_path", f"{path!r} is not a usable file name")
    return str(parsed)


def _checked_path(path: str) -> str:
    try:
        return workspace_path(path)
    except PlanloopError as error:
        raise ValueError(error.message) from None


WorkspacePath = Annotated[str, AfterValidator(_checked_path)]


class FileEntry(Message):
    digest: Digest
    size: int = Field(ge=0)
    mode: int = Field(DEFAULT_MODE, ge=0, le=0o777)


Manifest = dict[WorkspacePath, FileEntry]
Changes = dict[WorkspacePath, FileEntry | None]
"""None is a deletion."""


class FileChange(Message):
    """What a task did to one path of its snapshot. `before` is null for a new file, `after` for a deleted one."""

    path: str
    before: FileEntry | None
    after: FileEntry | None


def overlay(base: Mapping[str, FileEntry], *layers: Mapping[str, FileEntry | None]) -> Manifest:
    merged = dict(base)
    for path, entry in chain.from_iterable(layer.items() for layer in layers):
        if entry is None:
            merged.pop(path, None)
        else:
            merged[path] = entry
    return merged


def compare(before: Mapping[str, FileEntry], after: Mapping[str, FileEntry]) -> list[FileChange]:
    if before == after:
        return []
    replaced = [path for path, entry in after.items() if before.get(path) is not entry]
    return [
        FileChange(path=path, before=before.get(path), after=after.get(path))
        for path in sorted([*replaced, *(before.keys() - after.keys())])
        if before.get(path) != after.get(path)
    ]


def digests_in(entries: Iterable[FileEntry | None]) -> set[str]:
    return {entry.digest for entry in entries if entry is not None}


def check_workspace(files: Mapping[str, FileEntry], limits: Limits) -> None:
    """Refuses a manifest that is too large, or that no file system could hold."""
    limits.enforce("max_workspace_files", len(files), "the workspace")
    limits.enforce("max_workspace_bytes", sum(entry.size for entry in files.values()), "the workspace")
    for path in files:
        folder = path
        while folder := folder.rpartition("/")[0]:
            if folder in files:
                raise PlanloopError("bad_path", f"{folder!r} is a file, so it cannot also hold {path!r}")


def matching(pattern: str, paths: Iterable[str]) -> list[str]:
    """The paths that a glob names, sorted. As in .gitignore, `*` stays inside one folder and `**` crosses folders."""
    return covered(["/" + pattern.removeprefix("./").lstrip("/")], paths)


def covered(patterns: Iterable[str], paths: Iterable[str]) -> list[str]:
    """The paths that these lines of a .gitignore would name, sorted. A pattern with no slash holds in every folder."""
    return sorted(_spec(lines).match_files(paths)) if (lines := tuple(patterns)) else []


@lru_cache(maxsize=256)
def _spec(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    def usable(pattern: str) -> str:
        """What would be a comment, or is no glob at all, stands for itself."""
        line = re.sub("^#", r"\\#", pattern.removeprefix("./"))
        try:
            GitIgnoreSpec.from_lines([line])
        except (ValueError, re.error):
            return re.sub(r"[\\\[\]!*? ]", r"\\\g<0>", pattern)
        return line

    return GitIgnoreSpec.from_lines(map(usable, patterns))
