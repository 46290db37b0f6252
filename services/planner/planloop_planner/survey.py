"""A look at the workspace: the few files that bear on a goal, described in few words."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import PurePosixPath

from planloop_contracts.files import matching
from planloop_planner.glance import Entry, glance
from planloop_planner.wording import TIDIES, key_words
from planloop_runtime.settings import Settings
from planloop_runtime.worker.files import StepFiles

_OPENED_FILES = 200
_SHOWN_TABLES = 6
_KNOWN_TEXTS = 10
_SHOWN_TEXTS = 4
_SHOWN_COLUMNS = 12
_SMALLEST_FAMILY = 3


@dataclass(frozen=True)
class Survey:
    tables: list[Entry]
    texts: list[Entry]
    unlisted: int

    def describe(self) -> str:
        lines = [f"Table {table.path}{_listed(table.columns or ())}" for table in self.tables]
        shown = self.texts if not self.unlisted else self.texts[:_SHOWN_TEXTS]
        if shown:
            lines.append(f"Texts: {', '.join(text.path for text in shown)}")
        if more := self.unlisted + len(self.texts) - len(shown):
            lines.append(f"And {more} more files.")
        return "\n".join(lines) or "No files."


async def survey_workspace(
    files: StepFiles, goal: str, named: list[str], skip: list[str], settings: Settings
) -> Survey:
    wanted, tidies = key_words(goal), bool(TIDIES.search(goal))
    turns = _turns(sorted(set(files.manifest) - set(skip)))
    paths = sorted(turns, key=lambda path: (path not in named, -len(key_words(path) & wanted), turns[path]))
    entries = await glance(files, paths[:_OPENED_FILES], settings, tidies)
    families = list(_families(entries, files.manifest))
    in_family = {path for family in families for path in family.members}
    entries = [
        replace(entry, columns=None) if entry.kind == "form" else entry
        for entry in entries
        if entry.path in named or entry.path not in in_family
    ]
    entries = sorted([*families, *entries], key=lambda entry: (entry.path not in named, -len(entry.words & wanted)))
    tables = [entry for entry in entries if entry.columns is not None][: max(_SHOWN_TABLES, len(named) + 1)]
    texts = [entry for entry in entries if entry.columns is None][: max(_KNOWN_TEXTS, len(named))]
    listed = {path for entry in (*tables, *texts) for path in (entry.path, *entry.members)}
    return Survey(tables, texts, len(set(paths) - listed))


def _turns(paths: list[str]) -> dict[str, int]:
    """Each file's place among those of its folder and type, so that a crowded folder does not hide the others."""
    counters: dict[tuple[str, str], Iterator[int]] = defaultdict(count)
    return {path: next(counters[path.rpartition("/")[0], path.rpartition(".")[2]]) for path in paths}


def _families(entries: list[Entry], paths: Collection[str]) -> Iterator[Entry]:
    """A glob for each run of tables of one shape, unless it would take in others."""
    shapes: dict[object, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.columns is not None:
            # Records and forms leave fields out, so they count as one shape if they begin alike.
            columns = [name.lower() for name in entry.columns]
            shape = frozenset(columns) if entry.kind == "table" else None if entry.kind == "log" else (*columns[:1],)
            shapes[entry.kind, shape, PurePosixPath(entry.path).suffix if entry.kind != "log" else ""].append(entry)
    for members in shapes.values():
        inside = {member.path for member in members}
        outside = {entry.path for entry in entries} - inside
        first = members[0]
        for glob in _globs(sorted(inside)) if len(members) >= (2 if first.kind == "log" else _SMALLEST_FAMILY) else ():
            if inside <= (found := set(matching(glob, paths))) and not found & outside:
                words = frozenset().union(*(member.words for member in members))
                yield replace(first, path=glob, words=words, members=frozenset(found), kind="table")
                break


def _globs(paths: list[str]) -> list[str]:
    """The plainest first."""
    names, folders = [PurePosixPath(p).name for p in paths], {PurePosixPath(p).parent for p in paths}
    root = PurePosixPath(*_shared_start([folder.parts for folder in folders]))
    start = re.sub(r"\d[\d_-]*$", "", "".join(_shared_start(names)))
    suffix = PurePosixPath(names[0]).suffix
    ending = "".join(_shared_start([name[::-1] for name in names]))[::-1]
    patterns = [f"*{suffix}", f"{start}*{suffix}", f"*{ending}", f"{start}*", "*.log*"]
    return [str(root / ("**" if len(folders) > 1 else "") / pattern) for pattern in patterns]


def _shared_start(sequences: Sequence[Sequence[str]]) -> list[str]:
    return [alike[0] for alike in takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))]


def _listed(columns: tuple[str, ...]) -> str:
    return f" ({', '.join(columns[:_SHOWN_COLUMNS])}{', ...' * (len(columns) > _SHOWN_COLUMNS)})" if columns else ""
