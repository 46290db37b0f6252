"""What the start of a file shows: whether it is a table, with which columns, and the words in it."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from planloop_contracts.base import PlanloopError
from planloop_contracts.limits import KIB
from planloop_planner.wording import key_words
from planloop_workspace.documents.formats import is_packed
from planloop_workspace.tables.formats import format_of, has_columns, is_table
from planloop_workspace.tables.forms import read_forms
from planloop_workspace.tables.logs import is_log, read_log
from planloop_workspace.tables.spreadsheets import is_workbook, workbook_text
from planloop_workspace.text import decode

Kind = Literal["text", "table", "records", "log", "form", "list"]
_HEAD_BYTES = 32 * KIB
_OPENED_WORKBOOK_BYTES = 512 * KIB
_LONG_LIST_LINES = 40
_LIST_WORDS = 6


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


def glance(path: str, location: Path | None, encoding: str, tidies: bool) -> Entry:
    """A short list is a table only for a goal that `tidies`."""
    text = ""
    if location and (is_table(path) or not is_packed(path)):
        with suppress(PlanloopError):
            text = _head(location, path, encoding)
    return Entry(path, *_shape(path, text, tidies), frozenset(key_words(f"{path} {text}")))


def _head(location: Path, path: str, encoding: str) -> str:
    with location.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if format_of(path) == "spreadsheet" and is_workbook(head) and location.stat().st_size <= _OPENED_WORKBOOK_BYTES:
        return workbook_text(location.read_bytes(), path)[:_HEAD_BYTES]
    if len(head) == _HEAD_BYTES and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        head = head.rpartition(b"\n")[0] or head
    return decode(head, path, encoding)


def _shape(path: str, text: str, tidies: bool) -> tuple[Kind, tuple[str, ...] | None]:
    form = format_of(path)
    if form == "json" or (form == "log" and text.startswith('{"')):
        return "records", tuple(dict.fromkeys(re.findall(r'"([^"\n\d][^"\n]{0,39})"\s*:', text)))
    is_plain = path.lower().endswith(".txt")
    if form == "log" or ((form is None or is_plain) and is_log(text)):
        return "log", tuple(read_log(text, path)[0])
    if is_table(path) and (not is_plain or has_columns(text)):
        return "table", _header(text)
    if path.lower().endswith((".txt", ".md", ".eml")) and (forms := read_forms(text)):
        fields = tuple(field for field in forms[0][1] if field != "text")
        return "form" if len(forms) < _LONG_LIST_LINES / 4 else "records", fields
    lines = [line for line in text.splitlines() if line.strip()]
    short = sum(len(line.split()) <= _LIST_WORDS for line in lines)
    is_list = is_plain and len(lines) >= (3 if tidies else _LONG_LIST_LINES) and short >= 0.9 * len(lines)
    return ("list", ("line",)) if is_list else ("text", None)


def _header(text: str) -> tuple[str, ...]:
    lines = [line for line in text.splitlines()[:30] if line.strip()]
    rows = max(([line.split(mark) for line in lines] for mark in ",;\t|"), key=lambda rows: sum(map(len, rows)))
    widths = sorted(len(row) for row in rows)
    # A title above the header has fewer cells.
    cells = ([cell.strip(' "\ufeff')[:40] for cell in row if cell.strip()] for row in rows)
    return next((tuple(row) for row in cells if 2 * len(row) > widths[len(widths) // 2]), ())
