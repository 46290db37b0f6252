"""A table's cells as its file stores them, before the reader trims them and gives them types."""

import io
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from planloop_contracts.base import PlanloopError
from planloop_workspace.editing.delimited import stored_lines
from planloop_workspace.editing.json_records import stored_records
from planloop_workspace.editing.model import TypedTable
from planloop_workspace.tables.located import FileTable, read_tables
from planloop_workspace.tables.model import Conventions


def stored_cells(data: bytes, name: str, table: FileTable, conventions: Conventions) -> Mapping[int, Sequence[object]]:
    """By their places, from the header to the last row. The table must have rows."""
    if table.format == "delimited":
        return stored_lines(data, name, table, conventions)
    if table.format == "json":
        return stored_records(data, name, conventions)
    from openpyxl import load_workbook

    sheet = load_workbook(io.BytesIO(data), read_only=True)[table.sheet]
    first = max(table.header_rows, default=table.places[0])
    return dict(enumerate(sheet.iter_rows(first, table.places[-1], 1, max(table.positions) + 1, True), first))


def code_columns(data: bytes, name: str, table: TypedTable, conventions: Conventions) -> list[int]:
    """The table's columns of numbers that only repeat digits which this file stores as text, under the same name."""
    codes: dict[str, set[object]] = {}
    # The file may have changed since the table was read from it.
    with tempfile.TemporaryDirectory() as scratch, suppress(PlanloopError):
        for old in read_tables(name, data, conventions, Path(scratch)):
            if old.places and old.format in ("json", "spreadsheet") and set(old.columns) & set(table.columns):
                stored = stored_cells(data, name, old, conventions)
                for column, position in zip(old.columns, old.positions, strict=True):
                    cells = (cell for place in old.places for cell in stored.get(place, ())[position : position + 1])
                    codes.setdefault(column, set()).update(c for c in cells if isinstance(c, str) and c.isdecimal())
    return [
        index
        for index, column in enumerate(table.columns)
        if table.kinds[index] == "number" and {row[index] for row in table.rows} - {""} <= codes.get(column, set())
    ]
