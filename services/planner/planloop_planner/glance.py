"""A first look at files, taken in a process with limits and remembered by their content."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileEntry
from planloop_contracts.limits import KIB, MIB
from planloop_planner.wording import key_words
from planloop_runtime.sandbox.parser import Parser
from planloop_runtime.settings import Settings
from planloop_runtime.worker.files import StepFiles
from planloop_workspace.documents.formats import is_packed
from planloop_workspace.preview import HEAD_BYTES, Kind, Preview, preview, preview_by_name
from planloop_workspace.tables.formats import format_of, is_table
from planloop_workspace.tables.spreadsheets import is_workbook

_OPENED_BYTES = 16 * MIB
_OPENED_WORKBOOK_BYTES = 512 * KIB
_MEMORY_MIB = 512
_SECONDS_FOR_ONE, _SECONDS_FOR_ALL = 10, 20
_KEPT_ENTRIES = 600


@dataclass(frozen=True)
class Entry:
    path: str
    """A file, or a glob of tables that have one shape."""
    kind: Kind
    columns: tuple[str, ...] | None
    """None for a file that is not a table, and empty for a table whose header was not read."""
    words: frozenset[str]
    members: frozenset[str] = frozenset()
    """The files that its glob names."""


_kept: OrderedDict[tuple[str, str, str | None, bool], Entry] = OrderedDict()


async def glance(files: StepFiles, paths: Sequence[str], settings: Settings, tidies: bool) -> list[Entry]:
    """A file that cannot be read quickly is known by its name alone."""
    encoding = settings.legacy_encoding
    keys = {path: (path, files.manifest[path].digest, encoding, tidies) for path in paths}
    entries = {path: _kept[key] for path, key in keys.items() if key in _kept}
    located = await files.locate(p for p in paths if p not in entries and _is_worth_opening(p, files.manifest[p]))
    limits = settings.model_copy(update={"sandbox_memory_mib": min(_MEMORY_MIB, settings.sandbox_memory_mib)})
    deadline = time.monotonic() + _SECONDS_FOR_ALL
    async with Parser(limits, seconds=_SECONDS_FOR_ONE) as parser:
        for path, location in located.items():
            if time.monotonic() > deadline:
                break
            seen = preview_by_name(path)
            if head := await asyncio.to_thread(_head, path, location):
                with suppress(PlanloopError):
                    seen = await parser.call(path, preview, path, head, encoding, tidies)
            entries[path] = _entry(path, seen)
    for path, entry in entries.items():
        _kept[keys[path]] = entry
        _kept.move_to_end(keys[path])
    while len(_kept) > _KEPT_ENTRIES:
        _kept.popitem(last=False)
    return [entries.get(path) or _entry(path, preview_by_name(path)) for path in paths]


def _is_worth_opening(path: str, file: FileEntry) -> bool:
    return not file.listed and file.size <= _OPENED_BYTES and (is_table(path) or not is_packed(path))


def _head(path: str, location: Path) -> bytes:
    with location.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if format_of(path) == "spreadsheet" and is_workbook(head):
        return location.read_bytes() if location.stat().st_size <= _OPENED_WORKBOOK_BYTES else b""
    return head


def _entry(path: str, seen: Preview) -> Entry:
    return Entry(path, seen.kind, seen.columns, frozenset(key_words(f"{path} {seen.text}")))
