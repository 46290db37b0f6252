"""Workspaces as values: which content stands at which path."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from itertools import chain, takewhile
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from planloop_contracts.base import Id, Message, PlanloopError
from planloop_contracts.limits import MIB, Limits

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
DEFAULT_MODE = 0o644
LARGE_BYTES = 16 * MIB
"""A larger file is listed in a snapshot, and uploaded only if a step reads it."""
MAX_NAME_BYTES = 255
_PLAIN_PATH = re.compile(r"(?:[^./\0\ud800-\udfff][^/\0\ud800-\udfff]{0,62}(?:/(?!\Z)|\Z))+")
"""Most paths, which need no closer look. A manifest may have 200,000."""

_STARS_FOR_RE = 3


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def composed(text: str) -> str:
    """The form in which names are compared. A Mac stores `ä` as two characters, and a keyboard types it as one."""
    return unicodedata.normalize("NFC", text)


def workspace_path(path: str) -> str:
    """Returns the path as manifests spell it, or refuses one that does not name a file inside a workspace."""
    if _PLAIN_PATH.fullmatch(path):
        return path
    parsed = PurePosixPath(path)
    if parsed.is_absolute() or ".." in parsed.parts:
        raise PlanloopError("bad_path", f"{path!r} is outside the workspace; use a relative path without '..'")
    if any(part.lower() == ".git" for part in parsed.parts):
        raise PlanloopError("bad_path", f"{path!r} is under .git, which planloop never touches")
    encodable = path.encode(errors="replace").decode() == path
    if not parsed.parts or "\0" in path or not encodable or any(len(p.encode()) > MAX_NAME_BYTES for p in parsed.parts):
        raise PlanloopError("bad_path", f"{path!r} is not a usable file name")
    return str(parsed)


def _checked_path(path: str) -> str:
    try:
        return workspace_path(path)
    except PlanloopError as error:
        raise ValueError(error.message) from None


WorkspacePath = Annotated[str, AfterValidator(_checked_path)]


def _is_none(value: object) -> bool:
    return value is None


class FileEntry(Message):
    digest: Digest
    """The SHA-256 of its content. A listed file has a stamp instead, which changes whenever the file does."""
    size: int = Field(ge=0)
    mode: int = Field(DEFAULT_MODE, ge=0, le=0o777)
    private: Literal["key", "excluded"] | None = Field(None, exclude_if=_is_none)
    """Why it is protected whatever its name: it holds a private key, or git excludes it."""
    from_private_task: Literal[True] | None = Field(None, exclude_if=_is_none)
    """For a file in an agent's or a team's folder: a private task wrote it, so it may quote a protected file."""
    holder: Id | None = Field(None, exclude_if=_is_none)
    """For a listed file, the home that uploads it on request."""
    modified_ns: int | None = Field(None, exclude_if=_is_none)
    """Its date in the user's folder. A file that the task wrote has none."""

    def __eq__(self, other: object) -> bool:
        """The date does not count, so a file that is written back as it was has not changed."""
        return isinstance(other, FileEntry) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[object, ...]:
        return self.digest, self.size, self.mode, self.private, self.from_private_task, self.holder

    @property
    def listed(self) -> bool:
        """Whether its content stayed in the user's folder, so that `digest` names no blob."""
        return self.holder is not None

    def stored_as(self, digest: str) -> "FileEntry":
        """The entry of a listed file once it is uploaded."""
        return self.model_copy(update={"digest": digest, "holder": None})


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
    """The blobs that they name."""
    return {entry.digest for entry in entries if entry is not None and entry.holder is None}


def check_workspace(files: Mapping[str, FileEntry], limits: Limits) -> None:
    """Refuses a manifest that is too large, or that no file system could hold."""
    limits.enforce("max_listed_files", len(files), "the workspace")
    check_stored({path: entry.size for path, entry in files.items() if entry.holder is None}, limits, "the workspace")
    for folder, path in {path.rpartition("/")[0]: path for path in files}.items():
        while folder:
            if folder in files:
                raise PlanloopError("bad_path", f"{folder!r} is a file, so it cannot also hold {path!r}")
            folder = folder.rpartition("/")[0]


def check_stored(sizes: Mapping[str, int], limits: Limits, what: str) -> None:
    """Refuses files that are too many or too large for the ledger to store, and names the largest."""
    limits.enforce("max_workspace_files", len(sizes), what)
    if (total := sum(sizes.values())) > limits.max_workspace_bytes:
        largest = max(sizes, key=sizes.__getitem__)
        raise PlanloopError(
            "limit_exceeded",
            f"{what} has {total:,} bytes, above the limit of {limits.max_workspace_bytes:,}, and {largest} has "
            f"{sizes[largest]:,} of them. Use fewer or smaller files, or raise the setting max_workspace_bytes",
        )


def spelled_as_in(path: str, paths: Collection[str]) -> str:
    """The path with its file's name and its folders' in the Unicode form that they have among these paths."""
    if path.isascii() or path in paths or composed(path) == unicodedata.normalize("NFD", path):
        return path
    wanted, spelled = composed(path).split("/"), path.split("/")
    longest = 0
    for other in (other for other in paths if not other.isascii()):
        parts = other.split("/")
        shared = len(list(takewhile(bool, (composed(a) == b for a, b in zip(parts, wanted, strict=False)))))
        if shared > longest or (shared == longest and parts[:shared] == path.split("/")[:shared]):
            longest, spelled[:shared] = shared, parts[:shared]
    return "/".join(spelled)


def matching(pattern: str, paths: Iterable[str]) -> list[str]:
    """The paths that a glob names, sorted. As in .gitignore, `*` stays inside one folder and `**` crosses folders."""
    return covered(["/" + pattern.removeprefix("./").lstrip("/")], paths)


def matching_files(pattern: str, paths: Iterable[str]) -> list[str]:
    """As `matching`, without the contents of a folder whose name matches, unless the glob ends in `/` or `/**`."""
    if pattern.endswith(("/", "/**")) or pattern == "**":
        return matching(pattern, paths)
    # Only a file's name is followed by the mark.
    return [path[:-1] for path in matching(f"{pattern}\0", (f"{path}\0" for path in paths))]


def literal_glob(path: str) -> str:
    """The glob that names just this path."""
    return re.sub(r"[\\\[\]!*? ]", r"\\\g<0>", path)


def covered(patterns: Iterable[str], paths: Iterable[str]) -> list[str]:
    """The paths that these lines of a .gitignore would name, sorted. A pattern with no slash holds in every folder."""
    if not (lines := tuple(map(composed, patterns))):
        return []
    spec = _spec(lines)
    return sorted(path for path in paths if spec.match_file(composed(path)))


@lru_cache(maxsize=256)
def _spec(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    def usable(pattern: str) -> str:
        """What would be a comment, or is no glob at all, stands for itself."""
        line = re.sub("^#", r"\\#", pattern.removeprefix("./"))
        try:
            GitIgnoreSpec.from_lines([line])
        except (ValueError, re.error):
            return literal_glob(pattern)
        return line

    spec = GitIgnoreSpec.from_lines(map(usable, patterns))
    if any(pattern.count("*") > _STARS_FOR_RE for pattern in patterns):
        import regex

        # The time that `re` takes grows with each star as a power of the name's length, and this module's does not.
        for each in spec.patterns:
            each.regex = each.regex and regex.compile(each.regex.pattern)
    return spec
