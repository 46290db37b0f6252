"""Takes padding and empty rows out of a file. The reader passes over both, so no comparison of tables shows them."""

from dataclasses import replace

from planloop_workspace.editing.model import TableEdit, TypedTable
from planloop_workspace.editing.stored import stored_cells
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
    stored = {place: list(map(cell_text, row)) for place, row in stored_cells(data, name, old, conventions).items()}
    cells = dict(edit.cells)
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
