"""The values of a table's cells, and the table in a text that came with no types."""

import csv
import io
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.markdown import TABLE_RULE, table_cells
from planloop_workspace.editing.model import TypedTable, Value
from planloop_workspace.tables.cells import cell_text, csv_text
from planloop_workspace.tables.files.records import find_records, flat
from planloop_workspace.tables.model import ResultKind

KINDS: dict[type, ResultKind] = {
    **dict.fromkeys((int, float, Decimal), "number"),
    bool: "boolean",
    date: "date",
    datetime: "timestamp",
    time: "time",
    timedelta: "duration",
}
# An exponent with no sign, as in 12e3, is more often a code than a program's way to write a number.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:e[-+][0-9]{1,2})?")
_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_SPELLINGS: dict[ResultKind, re.Pattern[str]] = {
    "number": _NUMBER,
    "boolean": re.compile("true|false"),
    "date": re.compile(_DAY),
    "timestamp": re.compile(rf"{_DAY}(?:[ T][0-9]{{2}}:[0-9]{{2}}(?::[0-9]{{2}}(?:\.[0-9]{{1,6}})?)?)?"),
}
_DURATION = re.compile(r"(?:(-?[0-9]+) days?,? ?)?(?:(-?)([0-9]+):([0-9]{2}):([0-9]{2}(?:\.[0-9]+)?))?")


def value_of(text: str, kind: ResultKind) -> Value:
    """A cell that is not of its column's kind stays text."""
    if not text:
        return None
    with suppress(ValueError, ArithmeticError):
        match kind:
            case "number" if (number := Decimal(text)).is_finite():
                return int(text) if text.lstrip("-").isdecimal() else number
            case "boolean" if text in ("true", "false"):
                return text == "true"
            case "date":
                return date.fromisoformat(text)
            case "timestamp" if (moment := datetime.fromisoformat(text)).tzinfo is None:
                return moment
            case "time":
                return time.fromisoformat(text)
            case "duration" if found := _DURATION.fullmatch(text):
                days, sign, hours, minutes, seconds = found.groups("")
                clock = timedelta(hours=int(hours or 0), minutes=int(minutes or 0), seconds=float(seconds or 0))
                return timedelta(days=int(days or 0)) + (-clock if sign else clock)
    return text


def typed_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> TypedTable:
    """A column whose values are not all of one kind is text."""
    found = [{KINDS.get(type(row[at]), "text") for row in rows if row[at] is not None} for at in range(len(columns))]
    kinds: list[ResultKind] = [each.pop() if len(each) == 1 else "text" for each in found]
    return TypedTable(columns=list(columns), kinds=kinds, rows=[list(map(cell_text, row)) for row in rows])


def values_of(table: TypedTable) -> list[list[Value]]:
    return [list(map(value_of, row, table.kinds)) for row in table.rows]


def table_in(text: str) -> TypedTable:
    """A column gets a type only if all of it has it, and nothing is lost by that, so that codes stay as they are."""
    if records := _records_in(text) or _items_in(text):
        return _table_of(records)
    header, *rows = _markdown_rows(text) or _rows_in(text)
    kinds = [_kind_of({row[place] for row in rows} - {""}) for place in range(len(header))]
    return TypedTable(columns=header, kinds=kinds, rows=rows)


def _records_in(text: str) -> list[dict[str, object]]:
    """A JSON list of objects, or an object a line. The results of a `for_each` are such a list, of their texts."""
    if not text.lstrip().startswith(("[", "{")):
        return []
    for document in (text, "[" + ",".join(filter(str.strip, text.split("\n"))) + "]"):
        with suppress(ValueError, RecursionError, PlanloopError):
            items = json.loads(document)
            items = (
                [json.loads(i) if isinstance(i, str) else i for i in items]
                if isinstance(items, list)
                else find_records(items, "table")[0]
            )
            if items and all(isinstance(item, dict) and item for item in items):
                return list(map(flat, items))
    return []


def _items_in(text: str) -> list[dict[str, object]]:
    """A JSON list of plain values, such as the names of files."""
    with suppress(ValueError, RecursionError):
        items = json.loads(text)
        if isinstance(items, list) and not any(isinstance(item, dict | list) for item in items):
            return [{"item": item} for item in items]
    return []


def _table_of(records: list[dict[str, object]]) -> TypedTable:
    """A string of digits stays text."""
    header = list(dict.fromkeys(key for record in records for key in record))
    rows = [[cell_text(record.get(key)) for key in header] for record in records]
    kinds: list[ResultKind] = []
    for place, key in enumerate(header):
        kind = _kind_of({row[place] for row in rows} - {""})
        is_quoted = any(isinstance(value := record.get(key), str) and value for record in records)
        kinds.append("text" if is_quoted and kind == "number" else kind)
    return TypedTable(columns=header, kinds=kinds, rows=rows)


def _markdown_rows(text: str) -> list[list[str]]:
    """Models write tables in Markdown as often as in CSV."""
    lines = text.strip().splitlines()
    if len(lines) < 2 or not TABLE_RULE.fullmatch(lines[1]) or not all("|" in line for line in lines):
        return []
    header, _, *rows = table_cells(lines)
    return [header, *rows]


def _rows_in(text: str) -> list[list[str]]:
    csv.field_size_limit(2**31 - 1)
    first = text.strip("\n").partition("\n")[0]
    *others, last = [mark for mark in ",\t;" if mark in first] or [","]
    for separator in others:
        with suppress(PlanloopError):
            return _split(text, separator)
    return _split(text, last)


def _split(text: str, separator: str) -> list[list[str]]:
    try:
        rows = [row for row in csv.reader(io.StringIO(text.strip("\n"), newline=""), delimiter=separator) if row]
    except csv.Error as error:
        raise PlanloopError("bad_table", f"table: not CSV text ({error})") from None
    if not rows:
        raise PlanloopError("empty_table", "table: it is empty; give CSV text with a header")
    if uneven := next((row for row in rows if len(row) != len(rows[0])), None):
        shown = csv_text([uneven], separator)[:80]
        raise PlanloopError("bad_table", f"table: the header has {len(rows[0])} cells, unlike the row {shown!r}")
    return rows


def _kind_of(cells: set[str]) -> ResultKind:
    for kind, spelling in _SPELLINGS.items():
        if all(map(spelling.fullmatch, cells)):
            values = {value_of(cell, kind) for cell in cells}
            # 1.1 beside 1.10 is a section's number, where 5 beside 5.0 is only untidy.
            decimals = {cell for cell in cells if kind == "number" and "." in cell}
            are_apart = len(set(map(Decimal, decimals))) == len(decimals)
            if are_apart and not any(isinstance(value, str) for value in values):
                return kind
    return "text"


def single_spaced(text: str) -> str:
    return re.sub(r"[ \t]+", " ", text)
