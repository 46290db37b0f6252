"""Which files of a user's folder a task gets."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice, product
from pathlib import Path

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import composed, covered, workspace_path
from planloop_contracts.phrases import listed
from planloop_workspace.git_rules import GitRules

TRASH = ".planloop-trash"
"""Where write-back keeps each deleted file that the ledger could not give back."""
_HIDDEN, _EXCLUDED, _OWN = "hidden", "excluded by git", "planloop's own"
_MOST_SPELLINGS = 64


class Selection:
    """Walks one folder, and remembers by cause what it leaves out."""

    def __init__(self, root: Path, include: Sequence[str] = (), never: Sequence[Path] = ()) -> None:
        """`never` holds the folders that no task may get, such as planloop's own."""
        self.root, self.include = root, include
        self._never = [*never, root / TRASH]
        self._git = GitRules(root)
        self.left_out: dict[str, list[str]] = {}
        self.excluded: set[str] = set()
        """The files that git excludes, and that were taken since they were named or included."""

    def everything(self) -> Iterator[str]:
        return self._walk("", None)

    def named_in(self, texts: Iterable[str]) -> Iterator[str]:
        """The files that these texts name: by name, by a path or a glob, or as a folder with its slash."""
        texts = list(map(composed, texts))
        text = "\n".join(texts)
        found = {
            entry.name
            for entry in os.scandir(self.root)
            if (name := composed(entry.name)) in text
            and re.search(rf"(?<![\w.-])(?<!\w/){re.escape(name)}(?![\w/-]|\.\w)", text)
        }
        words = {word.rstrip(".:?!") for word in re.split(r"""[\s"'`(),;]+""", text)} | set(texts)
        patterns = [word for word in words if re.search(r"/|\*.*\.|\..*\*", word) and re.search(r"[^\W\d]", word)]
        for pattern in (*patterns, *self.include):
            with suppress(PlanloopError, OSError, ValueError):
                for relative in _spellings(workspace_path(pattern)):
                    whole = pattern.endswith("/") or (pattern in self.include and (self.root / relative).is_dir())
                    matches = self.root.glob(f"{relative}/**/*" if whole else relative)
                    # A name may hold brackets, which a glob reads as a choice.
                    found.update([relative] if (self.root / relative).is_file() else ())
                    found.update(path.relative_to(self.root).as_posix() for path in matches)
        yield from self.exactly(found)

    def exactly(self, paths: Iterable[str]) -> Iterator[str]:
        """Those of these files that exist, and that a task may get."""
        for path in sorted(paths):
            absolute = self.root / path
            if not absolute.is_file() or (not path.isascii() and not _is_spelled_so(absolute, self.root)):
                continue
            if any(absolute.is_relative_to(own) for own in self._never if own.is_relative_to(self.root)):
                self._leave_out(path, _OWN)
            elif any(part.startswith(".") for part in path.split("/")) and not covered(self.include, [path]):
                self._leave_out(path, _HIDDEN)
            elif self._admits(path, is_plain=absolute.resolve() == absolute):
                self._note_if_excluded(path)
                yield path

    def notices(self, expected: Collection[str] = ()) -> list[str]:
        """It says nothing of the `expected` paths."""
        notices = []
        for cause, left_out in self.left_out.items():
            if not (paths := [path for path in left_out if path not in expected]):
                continue
            remedy = "; --include GLOB brings them in" if cause in (_HIDDEN, _EXCLUDED) else ""
            notices.append(f"left out ({cause}): {listed(paths).encode(errors='replace').decode()}{remedy}")
        if (trash := self.root / TRASH).is_dir() and not trash.is_symlink():
            notices.append(
                f"{TRASH}/ keeps large files that earlier tasks deleted or replaced, for `undo`; "
                "delete it to free the space"
            )
        return notices

    def _walk(self, prefix: str, inherited: str | None) -> Iterator[str]:
        try:
            entries = sorted(os.scandir(self.root / prefix), key=lambda entry: entry.name)
        except OSError:
            self._leave_out(prefix or "./", "unreadable")
            return
        for entry in (entry for entry in entries if entry.name.lower() != ".git"):
            path, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
            cause = inherited or (_HIDDEN if entry.name.startswith(".") else None)
            if cause is None and self._git.excludes(path, is_folder=is_folder):
                cause = _EXCLUDED
            if not is_folder:
                if cause and not (self._git.tracks(path) or covered(self.include, [path])):
                    self._leave_out(path, cause)
                elif self._admits(path, is_plain=entry.is_file(follow_symlinks=False)):
                    if cause:
                        self._note_if_excluded(path)
                    yield path
            elif Path(entry.path) in self._never:
                self._leave_out(f"{path}/", _OWN)
            elif os.path.realpath(entry.path) != entry.path:
                self._leave_out(f"{path}/", "links and special files")
            elif cause and not self._git.tracks(path) and not self.include:
                self._leave_out(f"{path}/", cause)
            else:
                yield from self._walk(f"{path}/", cause)

    def _note_if_excluded(self, path: str) -> None:
        if self._git.excludes(path) and not self._git.tracks(path):
            self.excluded.add(path)

    def _admits(self, path: str, is_plain: bool) -> bool:
        cause = None
        if not is_plain:
            cause = "links and special files"
        elif not os.access(f"{self.root}/{path}", os.R_OK):
            cause = "unreadable"
        else:
            try:
                workspace_path(path)
            except PlanloopError:
                cause = "unusable name"
        if cause:
            self._leave_out(path, cause)
        return cause is None

    def _leave_out(self, path: str, cause: str) -> None:
        self.left_out.setdefault(cause, []).append(path)


def _spellings(path: str) -> Iterator[str]:
    """With each of its names in either Unicode form."""
    forms = ({composed(name), unicodedata.normalize("NFD", name)} for name in path.split("/"))
    return map("/".join, islice(product(*forms), _MOST_SPELLINGS))


def _is_spelled_so(path: Path, root: Path) -> bool:
    """A Mac finds a file under either form, and a task must get it only once."""
    with suppress(OSError):
        names = (each for each in (path, *path.parents) if each != root and each.is_relative_to(root))
        return all(
            each.name.isascii() or each.name in _names_in(each.parent, each.parent.stat().st_mtime_ns) for each in names
        )
    return False


@lru_cache(maxsize=8)
def _names_in(folder: Path, modified_ns: int) -> set[str]:
    return {entry.name for entry in os.scandir(folder)}
