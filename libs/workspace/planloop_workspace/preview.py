"""What the start of a file shows: its text, whether it is a table, and with which columns."""

import codecs
import re
from typing import Literal

from planloop_contracts.base import Message
from planloop_contracts.limits import KIB
from planloop_workspace.tables.files.forms import read_forms
from planloop_workspace.tables.files.logs import is_log, read_log
from planloop_workspace.tables.formats import format_of, has_columns, is_table
from planloop_workspace.tables.spreadsheets import is_workbook, workbook_text
from planloop_workspace.text import decode

Kind = Literal["text", "table", "records", "log", "form", "list"]
HEAD_BYTES = 32 * KIB
_LONG_LIST_LINES = 40
_LIST_WORDS = 6


class Preview(Message):
    text: str
    kind: Kind
    columns: tuple[str, ...] | None
    """None for a file that is not a table, and empty for a table whose header was not read."""


def preview(path: str, head: bytes, encoding: str | None, tidies: bool) -> Preview:
    """`head` is the first HEAD_BYTES, or a whole workbook. A short list is a table only for a goal that `tidies`."""
    if format_of(path) == "spreadsheet" and is_workbook(head):
        text = workbook_text(head, path)[:HEAD_BYTES]
    else:
        if len(head) == HEAD_BYTES and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            head = head.rpartition(b"\n")[0] or head
        text = decode(head, path, encoding)
    kind, columns = _shape(path, text, tidies)
    return Preview(text=text, kind=kind, columns=columns)


def preview_by_name(path: str) -> Preview:
    """Of a file that was not opened."""
    kind, columns = _shape(path, "", tidies=False)
    return Preview(text="", kind=kind, columns=columns)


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
    # A stray cell far to the right pads every row with empty ones.
    fullest = max((sum(bool(cell.strip()) for cell in row) for row in rows), default=0)
    widths = sorted(min(len(row), fullest) for row in rows)
    # A title above the header has fewer cells.
    cells = ([cell.strip(' "\ufeff')[:40] for cell in row if cell.strip()] for row in rows)
    return next((tuple(row) for row in cells if 2 * len(row) > widths[len(widths) // 2]), ())
