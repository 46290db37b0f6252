"""Which files of a user's folder a task gets."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import covered, workspace_path

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_Rules = tuple[tuple[Path, "GitIgnoreSpec"], ...]


@dataclass
class Selection:
    """Walks one folder, and remembers by cause what it leaves out."""

    root: Path
    include: Sequence[str] = ()
    never: Sequence[Path] = ()
    """Folders that no task may get, such as planloop's own."""
    left_out: dict[str, list[str]] = field(default_factory=dict)

    def everything(self) -> Iterator[str]:
        tracked = _tracked_by_git(self.root)
        tracked |= {str(parent) for path in tracked for parent in Path(path).parents}
        return self._walk(self.root, _inherited_rules(self.root), tracked, None)

    def named_in(self, texts: Iterable[str]) -> Iterator[str]:
        """The files that these texts name: by name, by a path or a glob, or as a folder with its slash."""
        texts = list(texts)
        text = "\n".join(texts)
        names = {entry.name for entry in os.scandir(self.root) if entry.name in text}
        found = {name for name in names if re.search(rf"(?<![\w.-])(?<!\w/){re.escape(name)}(?![\w/-]|\.\w)", text)}
        words = {word.rstrip(".:?!") for word in re.split(r"""[\s"'`(),;]+""", text)} | set(texts)
        patterns = [word for word in words if re.search(r"/|\*.*\.|\..*\*", word) and re.search(r"[^\W\d]", word)]
        for pattern in (*patterns, *self.include):
            with suppress(PlanloopError, OSError, ValueError):
                relative = workspace_path(pattern)
                whole = pattern.endswith("/") or (pattern in self.include and (self.root / relative).is_dir())
                matches = self.root.glob(f"{relative}/**/*" if whole else relative)
                found.update(path.relative_to(self.root).as_posix() for path in matches)
        for path in sorted(found):
            hidden = any(part.startswith(".") for part in path.split("/")) and not covered(self.include, [path])
            if (self.root / path).is_file() and self._admits(path, "hidden" if hidden else None):
                yield path

    def notices(self) -> list[str]:
        notices = []
        for cause, paths in self.left_out.items():
            listed = ", ".join(paths[:5]) + (f" and {len(paths) - 5} more" if len(paths) > 5 else "")
            remedy = "; --include GLOB brings them in" if cause in ("hidden", "in .gitignore") else ""
            notices.append(f"left out ({cause}): {listed.encode(errors='replace').decode()}{remedy}")
        return notices

    def _walk(self, folder: Path, rules: _Rules, tracked: set[str], inherited: str | None) -> Iterator[str]:
        rules += _rules_in(folder)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            self._leave_out(f"{folder.relative_to(self.root).as_posix()}/", "unreadable")
            return
        for entry in (entry for entry in entries if entry.name.lower() != ".git"):
            absolute, is_folder = Path(entry.path), entry.is_dir(follow_symlinks=False)
            path = absolute.relative_to(self.root).as_posix()
            cause = inherited or ("hidden" if entry.name.startswith(".") else None)
            if cause is None and _is_ignored(absolute, is_folder, rules):
                cause = "in .gitignore"
            if not is_folder:
                wanted = path in tracked or covered(self.include, [path] if cause else [])
                if self._admits(path, None if wanted else cause):
                    yield path
            elif absolute in self.never:
                self._leave_out(f"{path}/", "planloop's own")
            elif cause and path not in tracked and not self.include:
                self._leave_out(f"{path}/", cause)
            else:
                yield from self._walk(absolute, rules, tracked, cause)

    def _admits(self, path: str, cause: str | None) -> bool:
        absolute = self.root / path
        if cause is None and (absolute.resolve() != absolute or not absolute.is_file()):
            cause = "links and special files"
        elif cause is None and not os.access(absolute, os.R_OK):
            cause = "unreadable"
        elif cause is None:
            try:
                workspace_path(path)
            except PlanloopError:
                cause = "unusable name"
        if cause:
            self._leave_out(path, cause)
        return cause is None

    def _leave_out(self, path: str, cause: str) -> None:
        self.left_out.setdefault(cause, []).append(path)


def _repository_of(folder: Path) -> Path | None:
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None)


def _tracked_by_git(root: Path) -> set[str]:
    if _repository_of(root):
        with suppress(OSError, subprocess.SubprocessError):
            command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z"]
            listed = subprocess.run(command, cwd=root, capture_output=True, check=True, timeout=60).stdout
            return {os.fsdecode(path) for path in listed.split(b"\0") if path}
    return set()


def _rules_in(folder: Path) -> _Rules:
    try:
        lines = (folder / ".gitignore").read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError:
        return ()
    from pathspec import GitIgnoreSpec

    valid = []
    for line in lines:
        # Git passes over a line that it cannot read.
        with suppress(ValueError):
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    return ((folder, GitIgnoreSpec.from_lines(valid)),)


def _inherited_rules(root: Path) -> _Rules:
    """The repository's rules from above the folder, unless they would ignore the very folder that was asked for."""
    repository = _repository_of(root)
    above = [parent for parent in reversed(root.parents) if repository and parent.is_relative_to(repository)]
    rules = tuple(rule for parent in above for rule in _rules_in(parent))
    return () if _is_ignored(root, True, rules) else rules


def _is_ignored(path: Path, is_folder: bool, rules: _Rules) -> bool:
    for folder, spec in reversed(rules):
        verdict = spec.check_file(path.relative_to(folder).as_posix() + ("/" if is_folder else "")).include
        if verdict is not None:
            return verdict
    return False
