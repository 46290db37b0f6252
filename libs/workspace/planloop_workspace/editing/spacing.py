"""Takes padding and empty rows out of a file. The reader passes over both, so no comparison of tables shows them."""

import io
from dataclasses import replace

from planloop_workspace.editing.delimited import stored_lines
from planloop_workspace.editing.json_records import stored_records
from planloop_workspace.editing.model import TableEdit, TypedTable
from planloop_workspace.editing.values import single_spaced, value_of
from planloop_workspace.tables.cells import cell_text
from planloop_workspace.tables.located import FileTable
from planloop_workspace.tables.model import Conventions


def with_spacing_tidied(
    data: bytes, name: str, old: FileTable, table: TypedTable, edit: TableEdit, conventions: Conventions
) -> TableEdit:
    """As far as the table's origin asks for that."""
    origin = table.origin
    if not (origin and old.places and (origin.trims or origin.drops_empty_rows)):
        return edit
    stored, cells = _stored(data, name, old, conventions), dict(edit.cells)
    for column in origin.trims:
        position = edit.new_columns[column]
        for row, place in enumerate(edit.new_rows):
            text = "" if place is None or position is None else "".join(stored[place][position : position + 1])
            if text != single_spaced(text.strip()):
                cells.setdefault((row, column), value_of(table.rows[row][column], table.kinds[column]))
    empty = (
        place
        for place, texts in stored.items()
        if origin.drops_empty_rows
        and place > max(old.header_rows, default=0)
        and not any(text.strip() for text in texts[min(old.positions) : max(old.positions) + 1])
    )
    return replace(edit, cells=cells, rows=sorted({*edit.rows, *empty}))


def _stored(data: bytes, name: str, table: FileTable, conventions: Conventions) -> dict[int, list[str]]:
    if table.format == "delimited":
        return stored_lines(data, name, table, conventions)
    if table.format == "json":
        return stored_records(data, name, conventions)
    from openpyxl import load_workbook

    sheet = load_workbook(io.BytesIO(data), read_only=True)[table.sheet]
    first = max(table.header_rows, default=table.places[0])
    rows = sheet.iter_rows(first, table.places[-1], 1, max(table.positions) + 1, values_only=True)
    return {place: list(map(cell_text, row)) for place, row in enumerate(rows, first)}
