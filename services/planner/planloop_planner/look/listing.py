"""Chooses the entries that fit the budget, the likeliest first, and lists them by name."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os.path import splitext

from planloop_contracts.files import Manifest
from planloop_contracts.tools import Need
from planloop_planner.look.entries import Entry, Kind, Writer, blanks_of, kind_of, sentence_columns
from planloop_planner.look.families import families
from planloop_planner.look.opening import Opened, open_files
from planloop_planner.look.ranking import is_named, scores
from planloop_runtime.inference.tokens import estimate_tokens
from planloop_runtime.settings import Settings
from planloop_runtime.worker.files import StepFiles
from planloop_workspace.documents.formats import is_picture

_OPENED_FILES = 80
_TYPED_FILES = 12
_SMALLEST_GROUP = 5
_PILE = 20
_CHARTS = 2
_TOKENS_FOR_A_SAMPLE = 200
_TOKENS_FOR_THE_REST = 40


@dataclass(frozen=True)
class Look:
    text: str
    holds: frozenset[Need]
    """Of the whole workspace."""
    prose: frozenset[str] = frozenset()
    """The documents that were opened, and hold no table."""
    templates: frozenset[str] = frozenset()


async def look_at(files: StepFiles, goal: str, settings: Settings, tokens: int) -> Look:
    if not files.manifest:
        return Look("No files.", frozenset())
    by_name = await asyncio.to_thread(_opening_order, files.manifest, goal)
    typed = by_name[: _TYPED_FILES * Writer(tokens).is_roomy]
    opened = await open_files(files, by_name[:_OPENED_FILES], typed, settings)
    return await asyncio.to_thread(_look, files.manifest, by_name, opened, goal, tokens)


def _opening_order(manifest: Manifest, goal: str) -> list[str]:
    """Folders and types take turns, so that a crowded folder does not hide the others."""
    score = scores(dict.fromkeys(sorted(manifest), ""), goal)
    seen, turn = Counter[tuple[str, str]](), {}
    for path in sorted(score, key=lambda path: -score[path]):
        seen[place := _place(path)] += 1
        turn[path] = seen[place] if not is_named(path, goal) else -(path in goal)
    return sorted(turn, key=turn.__getitem__)


def _look(manifest: Manifest, by_name: list[str], opened: Mapping[str, Opened], goal: str, tokens: int) -> Look:
    score = scores({path: _words(opened.get(path)) for path in by_name[:_OPENED_FILES]}, goal)
    named = {path for path in score if is_named(path, goal)}
    ranked = sorted(by_name, key=lambda path: (path not in named, -score.get(path, 0)))
    rank = {path: place for place, path in enumerate(ranked)}
    kinds = {path: kind_of(path, opened.get(path)) for path in ranked}
    entries = list(_entries(manifest, kinds, named, opened, tokens))
    entries.sort(key=lambda entry: (min(map(rank.__getitem__, entry.files)), len(entry.files)))
    chosen = _fitted(entries, tokens)
    lines = [text for _, text in sorted(chosen, key=lambda pair: pair[0].name)]
    if rest := manifest.keys() - {path for entry, _ in chosen for path in entry.files}:
        lines.append(_more(sorted(rest)))
    prose = frozenset(
        path for path, each in opened.items() if kinds[path] == "text" and not each.outline.can_be_queried
    )
    return Look("\n".join(lines), held_by(kinds, opened, goal), prose, _templates(kinds, opened))


def held_by(kinds: Mapping[str, Kind], opened: Mapping[str, Opened], goal: str = "") -> frozenset[Need]:
    texts = [path for path, kind in kinds.items() if kind == "text"]
    tables = (table for each in opened.values() for table in each.outline.tables)
    has_tables = "table" in kinds.values() or any(each.outline.can_be_queried for each in opened.values())
    # A picture may be a scan. A PNG or two beside tables is mostly a chart, not worth reading a new prompt for.
    pictures = list(filter(is_picture, kinds))
    charts = [path for path in pictures if has_tables and path.lower().endswith(".png") and not is_named(path, goal)]
    has_scans = len(pictures) > min(len(charts), _CHARTS)
    held: dict[Need, object] = {
        "files": kinds,
        "tables": has_tables,
        "texts": texts or has_scans,
        "code": "code" in kinds.values(),
        "templates": _templates(kinds, opened),
        "remarks": any(map(sentence_columns, tables)) or max(Counter(map(_place, texts)).values(), default=0) >= _PILE,
    }
    return frozenset(need for need, is_held in held.items() if is_held)


def _templates(kinds: Mapping[str, Kind], opened: Mapping[str, Opened]) -> frozenset[str]:
    texts = {path: each.outline.text for path, each in opened.items() if kinds[path] == "text"}
    return frozenset(path for path, text in texts.items() if blanks_of(path, text))


def _entries(
    manifest: Manifest, kinds: Mapping[str, Kind], named: set[str], opened: Mapping[str, Opened], tokens: int
) -> Iterator[Entry]:
    """`kinds` has the likeliest files first."""
    writer, grouped = Writer(tokens), set()
    for glob, members in families(opened, manifest).items():
        grouped |= set(members)
        first = next(path for path in members if path in opened)
        yield writer.tables(glob, members, opened[first].outline.tables[0])
    groups: dict[tuple[Kind, str, str], list[str]] = defaultdict(list)
    for path, kind in kinds.items():
        if path in named or (path not in grouped and kind == "table" and path in opened):
            yield writer.file(path, opened.get(path), manifest[path].size)
        if path not in grouped and not (kind == "table" and path in opened):
            groups[kind, *_place(path)].append(path)
    for (kind, folder, suffix), members in groups.items():
        if len(members) >= max(_SMALLEST_GROUP, tokens // 400):
            yield writer.group(kind, folder, suffix, members, opened.get(members[0]))
        else:
            yield from (
                writer.file(path, opened.get(path), manifest[path].size) for path in members if path not in named
            )


def _fitted(entries: Sequence[Entry], tokens: int) -> list[tuple[Entry, str]]:
    """First a line for as many as fit, then more names, then samples of the likeliest."""
    room, chosen = tokens - _TOKENS_FOR_THE_REST, []
    for entry in entries[:tokens]:
        if (cost := estimate_tokens(entry.short) + 1) <= room:
            chosen.append((entry, entry.short))
            room -= cost
    sampled = max(1, tokens // _TOKENS_FOR_A_SAMPLE)
    groups_first = sorted(range(len(chosen)), key=lambda at: len(chosen[at][0].files) == 1)
    for at in groups_first:
        entry = chosen[at][0]
        longer = entry.longer if len(entry.files) > 1 or at < sampled else None
        if longer and (cost := estimate_tokens(longer) - estimate_tokens(entry.short)) <= room:
            chosen[at], room = (entry, longer), room - cost
    for at, (entry, text) in enumerate(chosen[:sampled]):
        if entry.sample and (cost := estimate_tokens(entry.sample) + 1) <= room:
            chosen[at], room = (entry, f"{text}\n{entry.sample}"), room - cost
    return chosen


def _more(paths: Sequence[str]) -> str:
    start = f"And {len(paths):,} more file{'s' * (len(paths) > 1)}"
    crowded = [top for top, _ in Counter(f"{p.partition('/')[0]}/" for p in paths if "/" in p).most_common(6)]
    while crowded and estimate_tokens(f"{start} in: {', '.join(crowded)}") >= _TOKENS_FOR_THE_REST:
        crowded.pop()
    return f"{start} in: {', '.join(sorted(crowded))}" if crowded else f"{start}."


def _place(path: str) -> tuple[str, str]:
    return path.rpartition("/")[0], splitext(path)[1]  # noqa: PTH122 - pathlib is slow for 200,000 files.


def _words(opened: Opened | None) -> str:
    if not opened:
        return ""
    cells = (
        cell for table in opened.outline.tables for row in ([table.sheet], table.columns, *table.rows) for cell in row
    )
    return " ".join([opened.outline.text, *cells])
