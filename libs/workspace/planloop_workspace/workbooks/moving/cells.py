"""Moves the cells themselves, with their merges, heights and widths."""

import copy

from planloop_workspace.workbooks.areas import MAX_COLUMN, Area, Place, address
from planloop_workspace.workbooks.book import Spot
from planloop_workspace.workbooks.moving.move import Move, Scattered
from planloop_workspace.workbooks.package import Element, discard, new_element, recount
from planloop_workspace.workbooks.refusals import cannot_keep
from planloop_workspace.workbooks.sheets import Cell, Row, Sheet

_NOT_INHERITED = ("hidden", "collapsed")


def move_cells(sheet: Sheet, move: Move) -> None:
    added = _new_cells(sheet, move)
    rows: dict[int, Row] = {}
    for number, row in sheet.rows.items():
        to = move.line(number) if move.of_rows else number
        if to and row.attributes:
            rows[to] = Row(row.attributes)
    if move.of_rows:
        for number, model in move.models.items():
            attributes = sheet.rows.get(model, Row()).attributes
            rows[number] = Row({key: value for key, value in attributes.items() if key not in _NOT_INHERITED})
    moves_whole = move.of_rows and move.reach.lanes[0] == (1, MAX_COLUMN) and move.growth <= 0
    for number, row in sheet.rows.items():
        if moves_whole:
            if to := move.line(number):
                rows.setdefault(to, Row()).cells = row.cells
            continue
        for column, cell in row.cells.items():
            if place := move.place(number, column):
                _put(sheet, rows, place, cell)
    for (number, column), cell in added.items():
        there = rows.setdefault(number, Row()).cells.get(column)
        if there and not there.is_empty:
            raise cannot_keep(f"what stands in {Spot(sheet, number, column)}", f"is in the way of a new {move.word}")
        rows[number].cells[column] = cell
    sheet.rows.clear()
    sheet.rows.update(sorted(rows.items()))


def _put(sheet: Sheet, rows: dict[int, Row], place: Place, cell: Cell) -> None:
    if place[0] not in rows:
        rows[place[0]] = Row()
    cells = rows[place[0]].cells
    if place[1] in cells and not cells[place[1]].is_empty:
        if cell.is_empty:
            return
        raise cannot_keep(f"what stands in {Spot(sheet, *place)}", "is in the way of the table")
    cells[place[1]] = cell


def _new_cells(sheet: Sheet, move: Move) -> dict[Place, Cell]:
    """The empty cells of new rows, in their neighbours' styles."""
    left, right = move.reach.lanes[0]
    return {
        (number, column): Cell(cell.style)
        for number, model in (move.models.items() if move.of_rows else ())
        for column, cell in sheet.rows.get(model, Row()).cells.items()
        if left <= column <= right
    }


def move_arrays(sheet: Sheet, move: Move) -> None:
    """An array formula, or a what-if table, moves only as a whole."""
    for row, column, cell, _ in sheet.formulas():
        if not (cell.formula_attributes and (area := cell.array)):
            continue
        places = [move.place(*place) for place in area.places()]
        if not any(places):
            continue
        top, left = places[0] or (0, 0)
        moved = Area(top, left, top + area.bottom - area.top, left + area.right - area.left)
        if places != list(moved.places()):
            raise cannot_keep(f"the array formula in {sheet.name}!{area}", "would be split")
        cell.formula_attributes["ref"] = str(moved)
        for key in {"r1", "r2"} & set(cell.formula_attributes):
            if not (place := move.place(*Area.parse(cell.formula_attributes[key])[:2])):
                raise cannot_keep(f"the what-if table at {Spot(sheet, row, column)}", "would lose its input cell")
            cell.formula_attributes[key] = address(*place)


def move_merges(sheet: Sheet, move: Move) -> None:
    """Call it before the cells move: a merged value is handed to whichever of its cells will be the first."""
    listing = sheet.root.find("{*}mergeCells")
    if listing is None:
        return
    across: dict[int, list[Area]] = {}
    for element in list(listing):
        area = Area.parse(element.get("ref"))
        try:
            moved = move.area(area)
        except Scattered:
            raise cannot_keep(f"the merged cells {sheet.name}!{area}", "would be torn apart") from None
        if area.top == area.bottom and move.of_rows and move.touches(area):
            across.setdefault(area.top, []).append(area)
        if moved and move.place(area.top, area.left) != moved[:2]:
            _hand_over(sheet, move, area, moved)
        if not move.of_rows and moved == area and not move.carries((area.top, area.bottom)):
            moved = _as_wide_as_table(sheet, move, area)
        if moved and not moved.is_cell:
            element.set("ref", str(moved))
        else:
            discard(element)
    for row, model in move.models.items():
        for area in across.get(model, ()):
            listing.append(new_element(listing, "mergeCell", ref=str(area._replace(top=row, bottom=row))))
    recount(listing)


def _as_wide_as_table(sheet: Sheet, move: Move, title: Area) -> Area:
    """A title that spans the table goes on doing so, if there is room."""
    if (title.left, title.right) != (move.first, move.last):
        return title
    room = title._replace(left=title.right + 1, right=title.right + move.growth)
    merges = (Area.parse(each.get("ref")) for each in sheet.root.iterfind("{*}mergeCells/{*}mergeCell"))
    is_free = all((sheet.get(*place) or Cell()).is_empty for place in room.places())
    fits = move.growth <= 0 or (is_free and not any(map(room.overlaps, merges)))
    return title._replace(right=room.right) if fits else title


def _hand_over(sheet: Sheet, move: Move, area: Area, moved: Area) -> None:
    heir = next((place for place in area.places() if move.place(*place) == moved[:2]), None)
    if heir:
        first, second = sheet.cell(area.top, area.left), sheet.cell(*heir)
        sheet.rows[area.top].cells[area.left], sheet.rows[heir[0]].cells[heir[1]] = second, first


def move_widths(sheet: Sheet, move: Move, widths: dict[int, int]) -> None:
    """`widths` are those of the new columns."""
    listing = sheet.root.find("{*}cols")
    if listing is None:
        listing = new_element(sheet.root, "cols")
        sheet.root.find("{*}sheetData").addprevious(listing)
    columns: dict[int, Element] = {}
    for element in listing:
        for column in range(int(element.get("min")), int(element.get("max")) + 1):
            if to := move.line(column):
                columns[to] = element
    for column, width in widths.items():
        columns[column] = new_element(listing, "col", width=str(width), customWidth="1")
    del listing[:]
    for column, element in sorted(columns.items()):
        if columns.get(column - 1) is not element:
            listing.append(copy.copy(element))
            listing[-1].set("min", str(column))
        listing[-1].set("max", str(column))
    if not len(listing):
        discard(listing)
