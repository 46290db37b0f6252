"""The values of a table's cells, and the table in CSV text that came with no types."""

import csv
import io
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from planloop_contracts.base import PlanloopError
from planloop_workspace.editing.model import TypedTable, Value
from planloop_workspace.tables.cells import csv_text
from planloop_workspace.tables.model import ResultKind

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


def values_of(table: TypedTable) -> list[list[Value]]:
    return [list(map(value_of, row, table.kinds)) for row in table.rows]


def table_in(text: str) -> TypedTable:
    """A column gets a type only if all of it has it, and nothing is lost by that, so that codes stay as they are."""
    header, *rows = _rows_in(text)
    kinds = [_kind_of({row[place] for row in rows} - {""}) for place in range(len(header))]
    return TypedTable(columns=header, kinds=kinds, rows=rows)


def _rows_in(text: str) -> list[list[str]]:
    csv.field_size_limit(2**31 - 1)
    first = text.strip("\n").partition("\n")[0]
    separator = next((mark for mark in ",\t;" if mark in first), ",")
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
