"""A generated job, and the helpers that write its files."""

import csv
import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from fnmatch import fnmatch
from pathlib import Path
from random import Random

Grader = Callable[[str, Path], bool]
"""Takes the answer, and the folder as the run left it."""

CITIES = ["Bristol", "Cardiff", "Dundee", "Exeter", "Leeds", "Norwich", "Oxford", "York"]
_FIRST = "Ada Bruno Carla Dmitri Elif Farid Greta Hugo Ines Jonas Keiko Liam Mona Nils Olga Pablo"
_LAST = "Abbott Brandt Castro Dunn Eriksen Fontaine Gallo Haddad Ivanov Jansen Kowalski Lund Moreau Novak Okafor"


UNANSWERABLE = "not in the files"
"""The kind of a job that is done right by saying so, and making nothing."""


@dataclass(frozen=True)
class Job:
    name: str
    kind: str
    goal: str
    files: Mapping[str, str | bytes]
    grader: Grader
    may_change: Sequence[str] = ()
    """Globs of the files that the goal asks to change, move or delete."""
    modified: Mapping[str, date] = field(default_factory=dict)

    def fill(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(as_bytes(content))
        for name, day in self.modified.items():
            os.utime(folder / name, (datetime.combine(day, time(12)).timestamp(),) * 2)

    @property
    def files_to_change(self) -> set[str]:
        return {name for name in self.files if any(fnmatch(name, glob) for glob in self.may_change)}

    def grade(self, answer: str, folder: Path, outcome: str | None = None) -> bool:
        """A run that changed any other file is wrong, and so is one whose file is missing or cannot be read."""
        try:
            to_keep = self.files.keys() - self.files_to_change
            if any((folder / name).read_bytes() != as_bytes(self.files[name]) for name in to_keep):
                return False
            if self.kind != UNANSWERABLE:
                return self.grader(answer, folder)
            made_nothing = files_in(folder).keys() == self.files.keys()
            return made_nothing and (outcome in ("not_in_files", "question") or self.grader(answer, folder))
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return False


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def files_in(folder: Path, glob: str = "*") -> dict[str, Path]:
    """By their paths inside it, at any depth. Hidden files are left out."""
    found = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    return {name: path for name, path in found.items() if "/." not in f"/{name}" and fnmatch(name.lower(), glob)}


def people(random: Random, count: int) -> list[str]:
    return random.sample([f"{first} {last}" for first in _FIRST.split() for last in _LAST.split()], count)


def some_day(random: Random) -> date:
    return date(2025, 1, 1) + timedelta(random.randrange(365))


def table(header: str, rows: Iterable[Sequence[object]], separator: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows([header.split(","), *rows])
    return text.getvalue()


def totals(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    """The sum for each name, the largest first."""
    sums: dict[str, float] = {}
    for name, amount in pairs:
        sums[name] = sums.get(name, 0) + amount
    return dict(sorted(sums.items(), key=lambda pair: -pair[1]))
