"""Reads a table that comes from elsewhere in the terms of the file's columns, before the two are compared."""

import json
import tempfile
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from pathlib import Path

from planloop_workspace.editing.model import TypedTable, Value
from planloop_workspace.editing.planning import folded
from planloop_workspace.editing.spelling import units_in
from planloop_workspace.editing.values import KINDS, value_of
from planloop_workspace.tables.cells import cell_text
from planloop_workspace.tables.located import FileTable, read_tables
from planloop_workspace.tables.model import Conventions, ResultKind


def fitted(name: str, old: FileTable, table: TypedTable, conventions: Conventions) -> tuple[TypedTable, list[str]]:
    """The table, and a warning for each column that is not taken as it is written."""
    indexes = {folded(column): index for index, column in enumerate(old.columns)}
    kinds, rows, warnings = list(table.kinds), [list(row) for row in table.rows], []
    for column, heading in enumerate(table.columns):
        if (index := indexes.get(folded(heading))) is None:
            continue
        cells = given = [row[column] for row in rows]
        filled = [(row[index], value) for row, value in zip(old.texts, old.readings(index), strict=True) if row[index]]
        held = _kind_of([value for _, value in filled])
        if kinds[column] == "text" and held != "text" and (old.format != "delimited" or held == "boolean"):
            if typed := _read_as(held, cells, filled, conventions):
                cells, kinds[column] = typed, held
        elif kinds[column] == "number" and table.origin is None and _is_spelled_as_file(cells, filled):
            kinds[column] = "text"
        elif kinds[column] == held == "number" and _are_fractions(cells, filled):
            cells = [cell and cell_text(Decimal(cell) * 100) for cell in cells]
            fraction, percent = _first_change(given, cells)
            warnings.append(f"{name} has percentages in {heading}, so {fraction} was saved as {percent}%.")
        elif kinds[column] == "number" and table.origin is None and (cells := _with_zeros(cells, filled)) != given:
            kinds[column], (bare, code) = "text", _first_change(given, cells)
            warnings.append(f"{name} keeps the zeros of its codes in {heading}, so {bare} stays {code}.")
        for row, cell in zip(rows, cells, strict=True):
            row[column] = cell
    if (rows, kinds) == (table.rows, table.kinds):
        return table, []
    return table.model_copy(update={"kinds": kinds, "rows": rows, "spelled": None}), warnings


def _first_change(before: list[str], after: list[str]) -> tuple[str, str]:
    return next((one, other) for one, other in zip(before, after, strict=True) if one != other)


def _kind_of(values: list[Value]) -> ResultKind:
    kinds = {KINDS[type(value)] for value in values if type(value) in KINDS}
    return kinds.pop() if len(kinds) == 1 else "text"


def _read_as(
    kind: ResultKind, cells: list[str], filled: list[tuple[str, Value]], conventions: Conventions
) -> list[str]:
    """`5%` or `$1,200` typed under numbers is a number. Empty if a code such as 007 would become one with it."""
    known = {text: cell_text(value) for text, value in filled if value is not None}
    units = units_in(filled)
    unknown = [cell for cell in dict.fromkeys(cells) if cell and cell not in known]
    for text, value in _readings(unknown, conventions):
        is_alike = KINDS.get(type(value)) == kind or (kind == "timestamp" and isinstance(value, date))
        if is_alike and units_in([(text, value)]) <= units:
            known[text] = cell_text(value)
    if not all(isinstance(value_of(cell, kind), str) for cell in unknown if cell not in known):
        return []
    return [known.get(cell, cell) for cell in cells]


def _readings(cells: list[str], conventions: Conventions) -> Iterator[tuple[str, Value]]:
    if cells:
        with tempfile.TemporaryDirectory() as scratch:
            for read in read_tables("table.json", json.dumps(cells).encode(), conventions, Path(scratch)):
                yield from zip((cells[place - 1] for place in read.places), read.readings(0), strict=True)


def _is_spelled_as_file(cells: list[str], filled: list[tuple[str, Value]]) -> bool:
    """Beside a `2.500` that was copied from the file, where it is 2500, a new `3.000` is not 3."""
    given = set(cells)
    numbers = ((text, value) for text, value in filled if text in given and KINDS.get(type(value)) == "number")
    return any(Decimal(text) * 1000 == value != 0 for text, value in numbers)


def _are_fractions(cells: list[str], filled: list[tuple[str, Value]]) -> bool:
    """Code reads 0.07 from a cell that shows 7%, and gives it back so. The reader's number for it is 7."""
    before = [abs(Decimal(str(value))) for text, value in filled if value and text.rstrip(")").endswith("%")]
    numbers = [value_of(cell, "number") for cell in cells if cell]
    after = [abs(Decimal(number)) for number in numbers if isinstance(number, int | Decimal)]
    if 2 * len(before) < len(filled) or not before or len(after) < len(numbers) or not any(after):
        return False
    # Nearer to a hundredth of what is there than to what is there.
    return 10 * max(after) < max(before) and (max(after) <= 1 or max(before) > 100)


def _with_zeros(cells: list[str], filled: list[tuple[str, Value]]) -> list[str]:
    """Code reads the code 007 as 7, unless it is told otherwise, and as 7.0 beside an empty cell."""
    codes = {value for _, value in filled if isinstance(value, str) and value.isdecimal()}
    by_number = {code.lstrip("0") or "0": code for code in codes}
    if len(by_number) < len(codes) or by_number.keys() == codes:
        return cells
    return [by_number.get(cell.removesuffix(".0"), cell) for cell in cells]
