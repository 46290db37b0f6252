"""Finds how much of a sheet must move with a table, so that what stands around it is neither lost nor torn apart."""

from collections.abc import Sequence
from itertools import pairwise

from planloop_workspace.workbooks.areas import MAX_COLUMN, MAX_ROW, Area, runs
from planloop_workspace.workbooks.book import Book, Spot
from planloop_workspace.workbooks.formulas import functions_in
from planloop_workspace.workbooks.moving.move import Reach
from planloop_workspace.workbooks.refusals import cannot_keep
from planloop_workspace.workbooks.sheets import Sheet


def _used(book: Book, sheet: Sheet) -> dict[int, set[int]]:
    """The columns that hold something, by row."""
    used = {n: {c for c, cell in row.cells.items() if not cell.is_empty} for n, row in sheet.rows.items()}
    marks = [*sheet.root.iterfind("{*}mergeCells/{*}mergeCell")]
    marks += [table.root for table in book.tables.values() if table.sheet is sheet]
    for part in book.package.related(sheet.part, "comments"):
        marks += book.package.tree(part).iterfind("{*}commentList/{*}comment")
    for area in (Area.parse(mark.get("ref")) for mark in marks):
        for row in range(area.top, area.bottom + 1):
            used.setdefault(row, set()).update(range(area.left, area.right + 1))
    return {row: columns for row, columns in used.items() if columns}


def row_reach(book: Book, sheet: Sheet, data: Area, growth: int) -> Reach:
    """Whole rows move, unless something stands beside the table. Then its columns do, down to anything wider."""
    used = _used(book, sheet)
    still_from = MAX_ROW + 1
    if max(data.bottom, *used, 0) + growth >= MAX_ROW:
        below = [data.bottom, *sorted(row for row in used if row > data.bottom)]
        still_from = max((after for before, after in pairwise(below) if after - before > growth), default=0)
        if not still_from:
            raise cannot_keep(f"sheet {sheet.name}", f"would need more than its {MAX_ROW:,} rows")
    beside = {row for row, columns in used.items() if min(columns) < data.left or max(columns) > data.right}
    if not any(data.top <= row <= data.bottom for row in beside):
        return Reach([(1, MAX_COLUMN)], still_from=still_from)
    edges = {data.left - 1, data.left}, {data.right, data.right + 1}
    cut = min((row for row in beside if row > data.bottom and any(e <= used[row] for e in edges)), default=MAX_ROW + 1)
    start = cut
    while start - 1 in used and start - 1 > data.bottom:
        start -= 1
    if growth and start - 1 in beside and start in beside:
        raise cannot_keep(f"row {cut} of sheet {sheet.name}", "spans both the table and what stands beside it")
    return Reach([(data.left, data.right)], start, still_from=still_from)


def column_reach(book: Book, sheet: Sheet, table: Area, rows: Sequence[int], growth: int) -> Reach:
    """A column takes its header, data and totals along. Titles, notes and other tables stay where they are."""
    used = _used(book, sheet)
    following = _rows_that_follow(book, sheet, table, rows, used)
    top, bottom = min(following), max(following)
    to_the_right = {row for row, columns in used.items() if max(columns) > table.right}
    while top in to_the_right and top - 1 in to_the_right:
        top -= 1
    while bottom in to_the_right and bottom + 1 in to_the_right:
        bottom += 1
    others = {row: columns for row, columns in used.items() if top <= row <= bottom and row not in following}
    cut = table.right + 1
    if any({cut - 1, cut} <= columns for columns in others.values()):
        cut = min((column for row in following for column in used.get(row, ()) if column >= cut), default=MAX_COLUMN)
    if growth > 0 and (torn := [row for row, columns in others.items() if {cut - 1, cut} <= columns]):
        raise cannot_keep(f"row {min(torn)} of sheet {sheet.name}", "spans both the table and what stands beside it")
    if all(row in following for row in used if row > table.top):
        # The formats of the empty rows below belong to the columns too.
        return Reach([*runs(row for row in following if row < table.top), (table.top, MAX_ROW)], cut, (top, MAX_ROW))
    return Reach(runs(following), cut, (top, bottom))


def _rows_that_follow(
    book: Book, sheet: Sheet, table: Area, rows: Sequence[int], used: dict[int, set[int]]
) -> set[int]:
    """The table's own rows, its totals wherever they stand, and the rows of figures right under it."""
    inside = range(table.left, table.right + 1)
    following = set(range(table.top, table.bottom + 1))
    for each in book.tables.values():
        if each.sheet is sheet and each.area.overlaps(table):
            following.update(range(each.area.top, each.area.bottom + 1))
    data = table._replace(top=rows[0])
    for row, column, _, formula in sheet.formulas():
        if row not in following and column in inside and functions_in(formula.between):
            areas = (area for each in formula.references for area in book.areas(each, Spot(sheet, row, column)))
            if any(on is sheet and _is_total_of(area, column, data) for on, area in areas):
                following.update([row] * _stands_apart(row, used, table))
    row = table.bottom + 1
    while row in following or used.get(row, set()).intersection(inside):
        cells = sheet.rows[row].cells if row in sheet.rows else {}
        filled = [cell for column, cell in cells.items() if column in inside and not cell.is_empty]
        following.update([row] * (len(filled) > 1 or any(cell.formula or cell.kind == "n" for cell in filled)))
        row += 1
    return following


def _is_total_of(area: Area, column: int, data: Area) -> bool:
    return area.left == area.right == column and area.top <= data.top and data.bottom <= area.bottom


def _stands_apart(row: int, used: dict[int, set[int]], table: Area) -> bool:
    """Whether a row of totals is not one line of a list of figures, whose other lines would stay behind."""
    return not any(
        near in used and not table.top <= near <= table.bottom and len(used[near]) > 1 for near in (row - 1, row + 1)
    )
