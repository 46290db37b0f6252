"""Deletes, adds and reorders a table's columns or rows."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from planloop_contracts.phrases import listed
from planloop_workspace.workbooks.areas import Area, Place, column_letters
from planloop_workspace.workbooks.book import Book, Spot
from planloop_workspace.workbooks.calculating.operands import Speller
from planloop_workspace.workbooks.charts import chart_formulas
from planloop_workspace.workbooks.formulas import Formula, functions_in
from planloop_workspace.workbooks.moving.calculated import CalculatedColumns
from planloop_workspace.workbooks.moving.cells import move_arrays, move_cells, move_merges, move_widths
from planloop_workspace.workbooks.moving.drawings import move_anchors, move_comments, move_shapes
from planloop_workspace.workbooks.moving.features import (
    followed_names,
    move_breaks,
    move_filters,
    move_links,
    move_rules,
)
from planloop_workspace.workbooks.moving.move import Move
from planloop_workspace.workbooks.moving.references import Follower
from planloop_workspace.workbooks.moving.tables import label_totals, move_pivots, move_tables
from planloop_workspace.workbooks.refusals import cannot_keep
from planloop_workspace.workbooks.sheets import Cell, Sheet
from planloop_workspace.workbooks.styles import Styles

_TELL_PLACES = frozenset({"ROW", "COLUMN", "CELL", "FORMULATEXT"})


@dataclass
class Mover:
    book: Book
    sheet: Sheet
    styles: Styles
    has_running_columns: bool = False
    stale: set[Cell] = field(default_factory=set)
    """The formulas whose values may have changed with the moves."""
    filled: set[Place] = field(default_factory=set)
    """The cells of new rows that got their column's formula."""
    remarks: list[str] = field(default_factory=list)

    def move_columns(
        self,
        move: Move,
        header: Sequence[int],
        data: Sequence[int],
        headings: Mapping[int, str],
        widths: dict[int, int],
    ) -> None:
        """`headings` and `widths` are by the columns' new numbers."""
        sheet, styles = self.sheet, self.styles
        follower = Follower(self.book, sheet, move, headings)
        move_pivots(follower, {old for old, new in move.moved.items() if new in headings})
        if move.is_still:
            self._follow_formulas(follower)
            self._follow_others(follower)
            return
        self._spare_labels(move, {*header, *data})
        rows = [row for row in sheet.rows if row in header or move.carries((row, row))]
        added = {
            (row, column): cell.style if row in header else styles.with_format(cell.style, "", unaligned=True)
            for column, model in move.models.items()
            for row in rows
            if (cell := sheet.get(row, model))
        }
        self._move(follower, {})
        move_widths(sheet, move, widths)
        label_totals(self.book, sheet)
        for place, style in added.items():
            sheet.cell(*place).style = style

    def move_rows(self, move: Move, columns: Sequence[int], header: Sequence[int], fills: bool) -> None:
        """Without `fills`, new rows stay empty."""
        self._check_sections(move, columns, header)
        follower = Follower(self.book, self.sheet, move, {})
        move_pivots(follower, set())
        formulas = CalculatedColumns(follower, columns).formulas
        formulas = formulas if fills else {}
        self.has_running_columns = bool(follower.running_columns)
        self._move(follower, formulas)
        for place, made in formulas.items():
            made.style = self.sheet.cell(*place).style
            self.sheet.rows[place[0]].cells[place[1]] = made
            self.stale.add(made)
        self.filled = {place for place, made in formulas.items() if made.formula and place[0] in move.models}
        if follower.running_columns and (move.reorders or move.deleted):
            running = listed([column_letters(column) for column in sorted(follower.running_columns)])
            self.remarks.append(
                f"The formulas in column {running} of sheet {self.sheet.name} build on neighbouring rows, "
                "so they were calculated again for the rows as they now stand."
            )

    def _check_sections(self, move: Move, columns: Sequence[int], header: Sequence[int]) -> None:
        """A row must not pass a heading or a subtotal, which would put it in another group."""

        def shown(row: int) -> list[object]:
            cells = (self.sheet.get(row, column) for column in columns)
            return [(cell and (cell.formula or self.book.value(cell))) or None for cell in cells]

        if not move.reorders:
            return
        between = sorted(set(range(move.first, move.last)) - set(move.old))
        dividers = [row for row in between if any(shown(row)) and shown(row) not in map(shown, header)]
        places = [move.slot(row) for row in dividers]
        for old, new in move.moved.items():
            if (group := bisect(dividers, old)) != (other := bisect(places, new)):
                thing = f"the heading or subtotal in row {dividers[min(group, other)]} of sheet {self.sheet.name}"
                raise cannot_keep(thing, "would stand with other rows than its own")

    def _move(self, follower: Follower, replaced: Mapping[Place, Cell]) -> None:
        sheet, move = self.sheet, follower.move
        sheet.unshare()
        self._find_stale(move)
        move_merges(sheet, move)
        self._follow_formulas(follower, replaced)
        move_arrays(sheet, move)
        move_filters(sheet.root, move)
        move_breaks(sheet, move)
        for kind, lost in (("comments", move_comments(follower)), ("pictures", move_anchors(follower))):
            if lost:
                self.remarks.append(f"The {kind} on {listed(lost)} were deleted with their {move.word}s.")
        self._follow_others(follower)
        move_cells(sheet, move)

    def _find_stale(self, move: Move) -> None:
        """A formula that reads single cells, or its own row, keeps its value wherever they go."""
        speller = Speller(self.book)
        for sheet in self.book.sheets.values():
            for row, column, cell, formula in sheet.formulas():
                spelled = speller.spell(formula, Spot(sheet, row, column))
                areas = [area for on, area in spelled.inputs if on is self.sheet]
                tells_place = functions_in(spelled.between) & _TELL_PLACES and (areas or sheet is self.sheet)
                if tells_place or any(_spans_lines(move, area) for area in areas):
                    self.stale.add(cell)

    def _follow_formulas(self, follower: Follower, replaced: Mapping[Place, Cell] | None = None) -> None:
        for sheet in self.book.sheets.values():
            followed: dict[Cell, Formula] = {}
            for row, column, cell, formula in sheet.formulas():
                place = follower.move.place(row, column) if sheet is self.sheet else (0, 0)
                if place and place not in (replaced or ()):
                    followed[cell] = follower.formula(formula, Spot(sheet, row, column))
            if any(cell.formula != formula for cell, formula in followed.items()):
                sheet.unshare()
            for cell, formula in followed.items():
                cell.formula = formula

    def _follow_others(self, follower: Follower) -> None:
        for sheet in self.book.sheets.values():
            if sheet is self.sheet or sheet.may_refer_to_cells:
                move_rules(follower, sheet)
                move_links(follower, sheet)
            move_shapes(follower, sheet)
        for formula, chart in chart_formulas(self.book):
            formula.text = follower.text(formula.text, None, chart)
        # Names and tables are followed by each other as they were.
        names = followed_names(follower)
        move_tables(follower)
        for entry, text in names:
            entry.text = text

    def _spare_labels(self, move: Move, table_rows: set[int]) -> None:
        """Text such as "Total", in a column that is deleted, goes to the first free cell of its row."""
        lost = []
        for number, row in self.sheet.rows.items():
            if number in table_rows or not move.carries((number, number)):
                continue
            for column in sorted(move.deleted):
                if column not in row.cells or row.cells[column].is_empty:
                    continue
                free = (each for each in move.new if each and row.cells.get(each, Cell()).is_empty)
                if (
                    isinstance(self.book.value(row.cells[column]), str)
                    and not row.cells[column].formula
                    and (to := next(free, None))
                ):
                    row.cells[to] = row.cells.pop(column)
                else:
                    lost.append(Spot(self.sheet, number, column))
        if lost:
            self.remarks.append(f"The totals or labels in {listed(lost)} were deleted with their columns.")


def _spans_lines(move: Move, area: Area) -> bool:
    (first, last), _ = move.split(area)
    return (first < last or len(move.old) == 1) and move.touches(area)
