"""Changes a table in a workbook, and keeps everything else."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial

from planloop_contracts.base import PlanloopError
from planloop_contracts.phrases import listed
from planloop_workspace.editing.model import ColumnCells, TableEdit, Value
from planloop_workspace.workbooks.areas import MAX_COLUMN, Area, Place, column_letters
from planloop_workspace.workbooks.book import Book, CellError, Spot, opened
from planloop_workspace.workbooks.calculating.dependencies import within
from planloop_workspace.workbooks.charts import refresh_charts
from planloop_workspace.workbooks.formatting import formatted, freeze_rows
from planloop_workspace.workbooks.formulas import functions_in, parse_formula
from planloop_workspace.workbooks.moving.apply import Mover
from planloop_workspace.workbooks.moving.move import Move
from planloop_workspace.workbooks.moving.reach import column_reach, row_reach
from planloop_workspace.workbooks.moving.tables import pivot_sources
from planloop_workspace.workbooks.package import new_element
from planloop_workspace.workbooks.recalculation import Recalculation
from planloop_workspace.workbooks.refusals import cannot_keep
from planloop_workspace.workbooks.sheets import Cell, Sheet
from planloop_workspace.workbooks.styles import Styles
from planloop_workspace.workbooks.values import hold, width_for
from planloop_workspace.workbooks.writing import Writer, is_same


@dataclass(frozen=True)
class Edited:
    data: bytes
    remarks: list[str]
    """Sentences for the user."""


def edit_sheet(data: bytes, name: str, sheet: str, edit: TableEdit) -> Edited:
    """For .xlsx and .xlsm. Raises `cannot_keep`, naming the thing, for an edit that would break something."""
    if edit.changes_nothing:
        return Edited(data, [])
    with opened(data, name) as book:
        if not book.part.endswith(".xml"):
            raise cannot_keep(name, "is a binary workbook, which cannot be changed in place")
        if sheet.casefold() not in book.sheets:
            raise PlanloopError("bad_table", f"{name} has no sheet {sheet}")
        if book.package.of_type("digital-signature-xmlsignature+xml"):
            raise cannot_keep(f"the digital signature of {name}", "would no longer be valid")
        try:
            remarks = _Edit(book, book.sheets[sheet.casefold()], edit).apply()
        except PlanloopError as error:
            raise PlanloopError(error.code, f"{name}: {error.message}") from None
        return Edited(book.saved(), remarks)


class _Edit:
    def __init__(self, book: Book, sheet: Sheet, edit: TableEdit) -> None:
        self._book, self._sheet, self._edit = book, sheet, edit
        self._styles = Styles(book)
        self._mover = Mover(book, sheet, self._styles)
        self._rows, self._new_rows = list(edit.rows), list(edit.new_rows)
        self._columns = [column + 1 for column in edit.columns]
        if not self._rows:
            # The row under the header stands in for the data, and is replaced if it is empty.
            self._rows = [max(edit.header_rows, default=0) + 1]
            is_free = all((sheet.get(self._rows[0], column) or Cell()).is_empty for column in self._columns)
            self._new_rows += [] if is_free else self._rows
        # Like Excel, it leaves one empty row, for the ranges and the formats to hold on to.
        self._new_rows = self._new_rows or [None]
        self._added_rows: set[int] = set()
        self._written: set[Place] = set()
        """The cells that get a new formula."""

    def apply(self) -> list[str]:
        book, sheet, edit, mover = self._book, self._sheet, self._edit, self._mover
        strings = _strings_of(sheet)
        before = self._area()
        self._move_columns()
        self._move_rows()
        values: dict[Place, Value] = {(self._rows[r], self._columns[c]): value for (r, c), value in edit.cells.items()}
        if edit.header_rows:
            values |= {(edit.header_rows[-1], self._columns[index]): name for index, name in edit.names.items()}
        writer = Writer(book, sheet, self._styles, self._rows)
        self._write_formulas(writer, values)
        recalculation = self._write(writer, writer.unmerged(values, self._added_rows))
        self._format()
        has_moved = edit.new_rows != edit.rows or edit.new_columns != edit.columns
        keeps_cells = {*edit.new_rows} == {*edit.rows} and all(edit.new_columns[c] is None for _, c in edit.cells)
        remarks = recalculation.save(only_moved=keeps_cells and not mover.has_running_columns)
        after = self._area()
        moved = Area(before.top, before.left, max(before.bottom, after.bottom), max(before.right, after.right))
        holds_change = within([*writer.changed, *recalculation.affected])

        def has_changed(on: Sheet, area: Area) -> bool:
            return (has_moved and on is sheet and area.overlaps(moved)) or holds_change(on, area)

        refresh_charts(book, has_changed, recalculation.value)
        remarks += _refresh_pivots(book, has_changed)
        if has_moved:
            for part in book.package.related(book.part, "calcChain"):
                book.package.remove(part, book.part)
            remarks += _unfollowed(book)
        _set_dimension(sheet)
        _forget_strings(book, strings - _strings_of(sheet))
        return mover.remarks + remarks

    def _area(self) -> Area:
        return Area(min([*self._edit.header_rows, self._rows[0]]), self._columns[0], self._rows[-1], self._columns[-1])

    def _move_columns(self) -> None:
        edit, table = self._edit, self._area()
        if edit.new_columns == edit.columns and not edit.names:
            return
        new = [None if column is None else column + 1 for column in edit.new_columns]
        if not new or table.right + len(new) - len(self._columns) > MAX_COLUMN:
            raise cannot_keep(f"sheet {self._sheet.name}", f"cannot hold a table of {len(new):,} columns")
        reach = column_reach(self._book, self._sheet, table, self._rows, len(new) - len(self._columns))
        move = Move(False, self._columns, new, reach)
        headings = {move.positions[index]: name for index, name in edit.names.items()}
        widths = {
            column: width_for(
                [headings.get(column), *(edit.cells.get((row, index)) for row in range(len(edit.new_rows)))]
            )
            for index, column in enumerate(move.positions)
            if column in move.models
        }
        self._mover.move_columns(move, edit.header_rows, self._rows, headings, widths)
        self._columns = move.positions

    def _move_rows(self) -> None:
        if self._new_rows == self._rows:
            return
        data = self._area()._replace(top=self._rows[0])
        for table in self._book.tables.values():
            if table.sheet is self._sheet and table.area.overlaps(data):
                data = data._replace(left=min(data.left, table.area.left), right=max(data.right, table.area.right))
        reach = row_reach(self._book, self._sheet, data, len(self._new_rows) - len(self._rows))
        move = Move(True, self._rows, self._new_rows, reach)
        self._mover.move_rows(move, self._columns, self._edit.header_rows, fills=bool(self._edit.new_rows))
        self._rows, self._added_rows = move.positions, set(move.models)

    def _write_formulas(self, writer: Writer, values: dict[Place, Value]) -> None:
        """A whole column is its rows down to the first new one that sums a column up."""
        formulas = self._edit.formulas
        sums = (r for (r, _), parts in formulas.items() if any(not isinstance(p, str) and p.whole for p in parts))
        last = self._rows[min((row for row in sums if self._rows[row] in self._added_rows), default=0) - 1]

        def text(part: str | ColumnCells, row: int) -> str:
            if isinstance(part, str):
                return part
            letters = column_letters(self._columns[part.column])
            return f"{letters}${self._rows[0]}:{letters}${last}" if part.whole else f"{letters}{row}"

        for (index, column), parts in formulas.items():
            place = self._rows[index], self._columns[column]
            writer.write(*place, values[place])
            cell = self._sheet.cell(*place)
            cell.formula = parse_formula("".join(text(part, place[0]) for part in parts))
            hold(cell, None)
            self._mover.stale.add(cell)
            self._mover.filled.discard(place)
            self._sheet.may_refer_to_cells = True
            # A sheet takes an empty cell for 0, where SQL gives no value.
            if values[place] is None:
                del values[place]
            self._written.add(place)

    def _format(self) -> None:
        edit, restyled = self._edit, cache(partial(formatted, self._styles))
        for (index, column), wanted in edit.formats.items():
            for row in edit.header_rows if index is None else [self._rows[index]]:
                cell = self._sheet.cell(row, self._columns[column])
                cell.style, self._sheet.changed = restyled(cell.style, wanted), True
        if edit.frozen:
            freeze_rows(self._sheet, max(edit.header_rows, default=1))

    def _write(self, writer: Writer, values: Mapping[Place, Value]) -> Recalculation:
        """A formula stays where it gives the value that its cell is to have."""
        sheet, mover = self._sheet, self._mover
        arrays = [area for _, _, cell, _ in sheet.formulas() if (area := cell.array)]
        calculated = {place for area in arrays for place in area.places()}
        expected: dict[Spot, Value] = {}
        for place, value in sorted(values.items()):
            if not (place in calculated or (sheet.get(*place) or Cell()).formula):
                writer.write(*place, value)
            elif value is not None or place not in mover.filled:
                expected[Spot(sheet, *place)] = value
        typed: list[Spot] = []
        while True:
            recalculation = Recalculation(self._book, writer.changed, mover.stale)
            wrong = [at for at, value in expected.items() if not self._gives(writer, recalculation, at, value)]
            # A value in a new row may differ only because one to its left does, so those are put in first.
            first_in_row = {at.row: at for at in reversed(wrong) if at[1:] in mover.filled}
            if not first_in_row:
                break
            for at in first_in_row.values():
                writer.write(at.row, at.column, expected.pop(at))
            typed += reversed(first_in_row.values())
        for at in wrong:
            cell = sheet.cell(at.row, at.column)
            formula = f"the formula in {at}" + (f" (={cell.formula})" if cell.formula else "")
            value = "an empty cell" if expected[at] is None else expected[at]
            if at[1:] in self._written:
                raise cannot_keep(formula, f"would not give {value}, as the SQL does; write values instead")
            raise cannot_keep(formula, f"would be replaced by {value}; change the cells that it reads instead")
        if typed:
            mover.remarks.append(f"{listed(typed)} got the value that was given, and not the formula of its column.")
        return recalculation

    @staticmethod
    def _gives(writer: Writer, recalculation: Recalculation, at: Spot, value: Value) -> bool:
        result = recalculation.value(at)
        if isinstance(result, CellError):
            return value in (None, result.code)
        return recalculation.is_known(at) and is_same(writer.held(value, at.sheet.style_at(at.row, at.column)), result)


def _unfollowed(book: Book) -> list[str]:
    """Remarks on addresses that are held as text, which Excel does not follow either."""
    indirect = [
        Spot(sheet, row, column)
        for sheet in book.sheets.values()
        for row, column, _, formula in sheet.formulas()
        if "INDIRECT" in functions_in(formula.between)
    ]
    remarks = [f"INDIRECT in {listed(indirect)} does not follow cells that have moved."] if indirect else []
    if book.package.related(book.part, "vbaProject"):
        remarks.append("The macros are kept as they are, so they do not follow cells that have moved.")
    return remarks


def _refresh_pivots(book: Book, has_changed: Callable[[Sheet, Area], bool]) -> list[str]:
    stale = [part for on in book.sheets.values() for part, _, area in pivot_sources(book, on) if has_changed(on, area)]
    for part in stale:
        book.package.tree(part).set("refreshOnLoad", "1")
    return ["Pivot tables show their old figures until the workbook is next opened."] * bool(stale)


def _set_dimension(sheet: Sheet) -> None:
    """Some readers stop where it says that the cells end."""
    rows = {number: row.cells for number, row in sheet.rows.items() if row.cells}
    if rows and (dimension := sheet.root.find("{*}dimension")) is not None:
        left, right = min(map(min, rows.values())), max(map(max, rows.values()))
        dimension.set("ref", str(Area(min(rows), left, max(rows), right)))


def _strings_of(sheet: Sheet) -> set[int]:
    return {int(cell.text) for _, _, cell in sheet.cells() if cell.kind == "s" and cell.text}


def _forget_strings(book: Book, dropped: set[int]) -> None:
    """Deleted text must not stay in the file, which may be sent to somebody who is not to see it."""
    for sheet in book.sheets.values():
        dropped = dropped and dropped - _strings_of(sheet)
    for index in dropped:
        item = book.string_items[index]
        item[:] = [new_element(item, "t")]
