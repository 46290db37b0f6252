"""A generated job, and the helpers that write its files."""

import csv
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from random import Random

Grader = Callable[[str, Path], bool]
"""Takes the answer, and the folder as the run left it."""

CITIES = ["Bristol", "Cardiff", "Dundee", "Exeter", "Leeds", "Norwich", "Oxford", "York"]
_FIRST = "Ada Bruno Carla Dmitri Elif Farid Greta Hugo Ines Jonas Keiko Liam Mona Nils Olga Pablo"
_LAST = "Abbott Brandt Castro Dunn Eriksen Fontaine Gallo Haddad Ivanov Jansen Kowalski Lund Moreau Novak Okafor"


@dataclass(frozen=True)
class Job:
    name: str
    kind: str
    goal: str
    files: Mapping[str, str]
    grader: Grader

    def fill(self, folder: Path) -> None:
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())

    def grade(self, answer: str, folder: Path) -> bool:
        """A run that changed its input is wrong, and so is one whose file is missing or cannot be read."""
        try:
            kept = all((folder / name).read_bytes() == text.encode() for name, text in self.files.items())
            return kept and self.grader(answer, folder)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return False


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
