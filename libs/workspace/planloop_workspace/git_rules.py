"""What git tracks and excludes in a folder."""

import os
import subprocess
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from posixpath import dirname
from typing import TYPE_CHECKING

from planloop_contracts.files import composed

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_Rules = tuple[tuple[str, "GitIgnoreSpec"], ...]
"""Each file of patterns, after the folder that they start from, with its slash. Later ones rank higher."""


class GitRules:
    """Paths are relative to the folder. Its .gitignore files hold even outside a repository."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._prefix = f"{root.as_posix().rstrip('/')}/"
        self._repository = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
        self._rules: dict[str, _Rules] = {}
        self._excluded_folders = {"": False}

    def tracks(self, path: str) -> bool:
        """The file, or a file in the folder."""
        return composed(path) in self._tracked

    def excludes(self, path: str, *, is_folder: bool = False) -> bool:
        """By the patterns alone, which git does not apply to a file that it tracks."""
        folder = dirname(path)
        if folder not in self._excluded_folders:
            self._excluded_folders[folder] = self.excludes(folder, is_folder=True)
        return self._excluded_folders[folder] or _is_named(
            self._prefix + path + "/" * is_folder, self._rules_in(folder)
        )

    @cached_property
    def _tracked(self) -> set[str]:
        files = set(composed(_git(self._root, "ls-files", "-z")).split("\0")) if self._repository else set()
        return files | {
            parent.as_posix() for folder in set(map(dirname, files)) for parent in Path(folder, "-").parents
        }

    def _rules_in(self, folder: str) -> _Rules:
        if folder not in self._rules:
            outer = self._rules_in(dirname(folder)) if folder else self._rules_from_above()
            self._rules[folder] = outer + _rules_of(self._root / folder)
        return self._rules[folder]

    def _rules_from_above(self) -> _Rules:
        """The repository's, less those that would exclude the very folder that was asked for."""
        repository = self._repository
        above = [folder for folder in reversed(self._root.parents) if repository and folder.is_relative_to(repository)]
        rules = (rule for folder in above for rule in _rules_of(folder))
        return tuple(rule for rule in rules if not _is_named(self._prefix, (rule,)))


def _rules_of(folder: Path) -> _Rules:
    files = [*(_exclude_files(folder) if (folder / ".git").exists() else ()), folder / ".gitignore"]
    return tuple((f"{folder.as_posix().rstrip('/')}/", spec) for spec in map(_patterns_in, files) if spec)


def _exclude_files(repository: Path) -> list[Path]:
    """The user's own, and then the repository's."""
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path("~/.config").expanduser(), "git", "ignore")
    users = _git(repository, "config", "--path", "core.excludesFile").strip() or usual
    own = _git(repository, "rev-parse", "--git-path", "info/exclude").strip() or ".git/info/exclude"
    return [repository / users, repository / own]


def _git(folder: Path, *arguments: str) -> str:
    """Its output, or nothing if it fails."""
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "-c", "core.fsmonitor=false", *arguments]
        return os.fsdecode(subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=60).stdout)
    return ""


def _patterns_in(file: Path) -> "GitIgnoreSpec | None":
    try:
        lines = composed(file.read_text(encoding="utf-8-sig", errors="replace")).splitlines()
    except OSError:
        return None
    from pathspec import GitIgnoreSpec

    valid = []
    for line in lines:
        # Git passes over a line that it cannot read.
        with suppress(ValueError):
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    return GitIgnoreSpec.from_lines(valid)


def _is_named(absolute: str, rules: _Rules) -> bool:
    for folder, spec in reversed(rules):
        if (verdict := spec.check_file(composed(absolute.removeprefix(folder))).include) is not None:
            return verdict
    return False
