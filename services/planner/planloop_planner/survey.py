"""A look at the workspace: the few files that bear on a goal, described in few words."""

import asyncio
import codecs
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.limits import KIB
from planloop_planner.wording import key_words
from planloop_runtime.worker.files import StepFiles
from planloop_workspace.tables.formats import format_of, is_table
from planloop_workspace.text import decode

_OPENED_FILES = 200
_OPENED_BYTES = 16 * KIB * KIB
_HEAD_BYTES = 32 * KIB
_SHOWN_TABLES = 6
_SHOWN_TEXTS = 10
_SHOWN_COLUMNS = 14
_SMALLEST_FAMILY = 3


@dataclass(frozen=True)
class Entry:
    path: str
    """A file, or a glob of tables that have one shape."""
    columns: tuple[str, ...] | None
    """None for a file that is not a table, and empty for a table whose header was not read."""
    words: frozenset[str]


@dataclass(frozen=True)
class Survey:
    tables: list[Entry]
    texts: list[Entry]
    unlisted: int

    def describe(self) -> str:
        lines = [f"Table {table.path}{_listed(table.columns or ())}" for table in self.tables]
        if self.texts:
            lines.append(f"Texts: {', '.join(text.path for text in self.texts)}")
        if self.unlisted:
            lines.append(f"And {self.unlisted} more files.")
        return "\n".join(lines) or "No files."


async def survey_workspace(files: StepFiles, goal: str, named: list[str], skip: list[str], encoding: str) -> Survey:
    wanted = key_words(goal)
    turns = _turns(sorted(set(files.manifest) - set(skip)))
    paths = sorted(turns, key=lambda path: (path not in named, -len(key_words(path) & wanted), turns[path]))
    located = await files.locate(p for p in paths[:_OPENED_FILES] if files.manifest[p].size <= _OPENED_BYTES)
    entries = await asyncio.to_thread(lambda: [_entry(p, located.get(p), encoding) for p in paths[:_OPENED_FILES]])
    entries.sort(key=lambda entry: (entry.path not in named, -len(entry.words & wanted)))
    tables = [entry for entry in entries if entry.columns is not None]
    tables = [*_families(tables, named), *tables][: max(_SHOWN_TABLES, len(named) + 1)]
    texts = [entry for entry in entries if entry.columns is None][: max(_SHOWN_TEXTS, len(named))]
    return Survey(tables, texts, len(set(paths) - {entry.path for entry in (*tables, *texts)}))


def _turns(paths: list[str]) -> dict[str, int]:
    """Each file's place among those of its folder and type, so that a crowded folder does not hide the others."""
    counters: dict[tuple[str, str], Iterator[int]] = defaultdict(count)
    return {path: next(counters[path.rpartition("/")[0], path.rpartition(".")[2]]) for path in paths}


def _entry(path: str, location: Path | None, encoding: str) -> Entry:
    text = ""
    if location:
        with suppress(PlanloopError):
            text = decode(_head(location), path, encoding)
    return Entry(path, _columns(path, text), frozenset(key_words(f"{path} {text}")))


def _head(location: Path) -> bytes:
    with location.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if len(head) < _HEAD_BYTES or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return head
    return head.rpartition(b"\n")[0] or head


def _columns(path: str, text: str) -> tuple[str, ...] | None:
    if not is_table(path):
        return None
    if format_of(path) == "json":
        is_records = re.search(r"\[\s*\{", text) or not path.lower().endswith(".json")
        return tuple(dict.fromkeys(re.findall(r'"([^"\n]{1,40})"\s*:', text))) if is_records else None
    lines = [line for line in text.splitlines()[:30] if line.strip()]
    rows = max(([line.split(mark) for line in lines] for mark in ",;\t|"), key=lambda rows: sum(map(len, rows)))
    widths = [len(row) for row in rows]
    if path.lower().endswith(".txt") and (len(rows) < 3 or len(set(widths)) > 1 or widths[0] < 2 or ", " in lines[0]):
        return None
    # A title above the header has fewer cells.
    cells = ([cell.strip(' "\ufeff')[:40] for cell in row if cell.strip()] for row in rows)
    return next((tuple(row) for row in cells if 2 * len(row) > sorted(widths)[len(widths) // 2]), ())


def _families(tables: list[Entry], named: list[str]) -> list[Entry]:
    """A glob for each run of tables with one header in one folder, unless it would take in others."""
    by_glob: dict[str, list[Entry]] = defaultdict(list)
    for table in tables:
        path = PurePosixPath(table.path)
        prefix = re.sub(r"[^_ -]*$", "", re.split(r"\d", path.stem)[0])
        for glob in {f"*{path.suffix}", f"{prefix}*{path.suffix}"}:
            by_glob[str(path.with_name(glob))].append(table)
    families: dict[tuple[str, ...], Entry] = {}
    for glob, members in sorted(by_glob.items()):
        paths = tuple(member.path for member in members)
        if len(paths) >= _SMALLEST_FAMILY and len({m.columns for m in members}) == 1 and not set(paths) & set(named):
            families[paths] = Entry(glob, members[0].columns, members[0].words)
    return list(families.values())


def _listed(columns: tuple[str, ...]) -> str:
    return f" ({', '.join(columns[:_SHOWN_COLUMNS])}{', ...' * (len(columns) > _SHOWN_COLUMNS)})" if columns else ""
