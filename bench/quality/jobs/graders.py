"""How the answer and the files of a generated job are judged."""

import csv
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bench.quality.jobs.facts import Fact, holds
from bench.quality.jobs.job import Grader

_SPARE_WORDS = 60
_DECLINES = re.compile(
    r"(?:not|n't|\bnever)\b.{0,40}\b(?:say|state|mention|contain|includ|hold|have|give|record|provide|specif|list"
    r"|f[io]u?nd|available|answer|determin|show|present|exist|appear|calculat|comput|work\w* out)"
    r"|\bno (?:\w+ ){0,3}(?:information|data|column|record|mention|found|file|row|order|sale|cost)",
    re.I,
)


def says(*facts: Fact, rivals: Iterable[str] = ()) -> Grader:
    """A short answer with every fact, and with none of the other candidates."""
    wrong = [rival for rival in rivals if rival not in facts]
    return lambda answer, _: (
        len(answer.split()) <= _SPARE_WORDS + 3 * len(facts)
        and all(holds(answer, fact) for fact in facts)
        and not any(holds(answer, rival) for rival in wrong)
    )


def says_missing(answer: str, _: Path) -> bool:
    return bool(_DECLINES.search(answer))


def declines(answer: str, folder: Path) -> bool:
    """It says that the files do not hold the answer, and offers no figure but a year in its place."""
    return says_missing(answer, folder) and not re.search(r"\d{3}|\d\.\d", re.sub(r"\b20[23]\d\b(?!\.\d)", "", answer))


def saved_rows(path: Path) -> list[list[str]]:
    """The rows under the header of a CSV, Excel, JSON or Markdown table."""
    if path.suffix == ".xlsx":
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            sheet = CalamineWorkbook.from_path(str(path)).get_sheet_by_index(0).to_python()
        except CalamineError:
            return []
        return [list(map(str, row)) for row in sheet[1:]]
    text = path.read_text("utf-8-sig")
    if path.suffix == ".json":
        value = json.loads(text)
        rows = value.items() if isinstance(value, dict) else (record.values() for record in value)
        return [list(map(str, row)) for row in rows]
    if path.suffix == ".md":
        return [line.strip("| ").split("|") for line in text.splitlines() if "|" in line][2:]
    return [row for row in csv.reader(text.splitlines()[1:]) if row]


def saves(name: str, expected: Iterable[Sequence[Fact]], *, ordered: bool = False) -> Grader:
    """A table with just these rows. It may have further columns."""
    wanted = list(expected)

    def fits(row: list[str], facts: Sequence[Fact]) -> bool:
        return all(any(holds(cell, fact) for cell in row) for fact in facts)

    def grade(_: str, folder: Path) -> bool:
        rows = saved_rows(folder / name)
        if len(rows) != len(wanted):
            return False
        return all(map(fits, rows, wanted)) or (
            not ordered and all(any(fits(row, facts) for row in rows) for facts in wanted)
        )

    return grade


def draws(name: str, figures: Mapping[str, float] | None = None) -> Grader:
    """A picture that is not blank. Labels are read from an SVG, and figures from an answer that lists what it drew."""
    wanted = figures or {}

    def grade(answer: str, folder: Path) -> bool:
        data = (folder / name).read_bytes()
        lists_rows = len(re.findall(r"^.*\d.*$", answer, re.M)) > 1
        if lists_rows and not all(holds(answer, figure) for figure in wanted.values()):
            return False
        if name.endswith(".svg"):
            return b"<svg" in data and all(label.encode() in data for label in wanted)
        return data.startswith(b"\x89PNG") and len(data) > 6000

    return grade


def either(*graders: Grader) -> Grader:
    return lambda answer, folder: any(grader(answer, folder) for grader in graders)


def both(*graders: Grader) -> Grader:
    return lambda answer, folder: all(grader(answer, folder) for grader in graders)
