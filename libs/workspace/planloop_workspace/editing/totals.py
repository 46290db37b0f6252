"""What becomes of a file's totals, which the reader leaves out of its table, when a table is saved onto it."""

from collections.abc import Iterator
from dataclasses import replace

from planloop_workspace.editing.model import TableEdit, TypedTable
from planloop_workspace.editing.values import value_of
from planloop_workspace.tables.layout.header import cell_kind
from planloop_workspace.tables.located import FileTable


def calculated_rows(name: str, data: bytes, old: FileTable) -> set[int]:
    """The rows around the data that hold a formula."""
    if old.format != "spreadsheet" or not old.skipped:
        return set()
    from planloop_workspace.workbooks.book import opened

    with opened(data, name) as book:
        sheet = book.sheets.get((old.sheet or "").casefold()) if book.part.endswith(".xml") else None
        return {row for row, *_ in sheet.formulas() if row in old.skipped} if sheet else set()


def with_totals_matched(old: FileTable, table: TypedTable, calculated: set[int]) -> tuple[FileTable, TypedTable]:
    """A table may bring its own total, as a report does. That replaces a typed one, and gives way to a formula."""
    labels = set(map(_label, table.shown)) - {cell for row in old.texts for cell in row}
    rows = dict(zip(old.places, zip(old.texts, old.values, strict=True), strict=True))
    worked_out = set()
    for place, cells in old.skipped.items():
        texts = [cells[position] if position < len(cells) else "" for position in old.positions]
        is_below = place > max(old.header_rows, default=0)
        if not (is_below and texts != old.columns and (label := _label(texts)) and label in labels):
            continue
        if place in calculated:
            worked_out.add(label)
        else:
            rows[place] = (texts, [value_of(text, "number") for text in texts])
    places = sorted(rows)
    old = replace(
        old,
        places=places,
        texts=[rows[place][0] for place in places],
        values=[rows[place][1] for place in places],
        skipped={place: cells for place, cells in old.skipped.items() if place not in rows},
        strayed=old.strayed if places == old.places else {},
    )
    kept = [index for index, row in enumerate(table.shown) if _label(row) not in worked_out]
    if len(kept) == len(table.rows):
        return old, table
    spelled = table.spelled and [table.spelled[index] for index in kept]
    origin = table.origin and table.origin.model_copy(update={"places": None})
    return old, table.model_copy(update={"rows": [table.rows[i] for i in kept], "spelled": spelled, "origin": origin})


def stale_totals(name: str, old: FileTable, edit: TableEdit, calculated: set[int]) -> Iterator[str]:
    changes_cells = any(edit.new_columns[column] is not None for _, column in edit.cells)
    if changes_cells or set(edit.new_rows) != set(old.places):
        below = (place for place in old.skipped if old.places and place > old.places[0] and place not in calculated)
        for place in [place for place in below if "number" in map(cell_kind, old.skipped[place])][:3]:
            shown = ", ".join(filter(None, old.skipped[place]))[:60]
            yield f"{name}: the line {shown!r} stays as it was, though the rows above it changed."


def _label(cells: list[str]) -> str:
    """Its first cell that is not a number."""
    return next((cell for cell in cells if isinstance(value_of(cell, "number"), str)), "")
