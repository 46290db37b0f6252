"""Rewrites formulas so that they mean the same cells after a move."""

import re
from collections.abc import Mapping

from planloop_workspace.workbooks.areas import Area, column_letters
from planloop_workspace.workbooks.book import Book, Spot, Table
from planloop_workspace.workbooks.formulas import (
    Argument,
    Formula,
    Range,
    Reference,
    Structured,
    arguments_in,
    functions_in,
    later_argument,
    parse_formula,
)
from planloop_workspace.workbooks.moving.move import Move, Scattered
from planloop_workspace.workbooks.package import encoded
from planloop_workspace.workbooks.refusals import cannot_keep
from planloop_workspace.workbooks.sheets import Cell, Sheet

_COUNTS_ROWS = {("HLOOKUP", 1): 1}
_COUNTS_COLUMNS = {("VLOOKUP", 1): 1, ("INDEX", 0): 2}
"""Ranges in which a number picks a line, with how many arguments later that number stands."""
_STARTING_POINTS = {("OFFSET", 0), ("ROW", 0), ("SUMIF", 2), ("AVERAGEIF", 2)}
"""A cell there marks where something starts, so it stays in place while the rows are sorted."""
_PAIR_ROWS = frozenset(
    {
        "SUMPRODUCT",
        "SUMIF",
        "SUMIFS",
        "COUNTIFS",
        "AVERAGEIF",
        "AVERAGEIFS",
        "MAXIFS",
        "MINIFS",
        "XLOOKUP",
        "LOOKUP",
        "FILTER",
    }
)


class Broken(Exception):
    """Its text says how, as the end of a sentence about what holds the formula."""


class Follower:
    def __init__(self, book: Book, sheet: Sheet, move: Move, headings: Mapping[int, str]) -> None:
        """`headings` are the new names of columns, by their new numbers."""
        self.book, self.sheet, self.move, self._headings = book, sheet, move, headings
        self.running_columns: set[int] = set()
        """Their formulas stay in place, so a reference to the last of one means whichever is last."""
        self._ranges: dict[tuple[Area, bool], Area | None] = {}

    def columns_of(self, table: Table) -> dict[int, str]:
        """An Excel table's headings after the move, by column. Ask before the table's own XML is changed."""
        area = self.move.fixed(table.area, grows=True)
        places = (self.move.place(table.area.top, column) for column in range(table.area.left, table.area.right + 1))
        names = {place[1]: name for place, name in zip(places, table.columns, strict=True) if place}
        renamed = self._headings if self.move.touches(table.area) else {}
        columns = range(area.left, area.right + 1) if area else ()
        return {column: renamed.get(column) or names.get(column) or f"Column{column}" for column in columns}

    def text(self, text: str, home: Sheet | None, thing: str) -> str:
        """Follows a formula that is in no cell."""
        formula = parse_formula(text)
        followed = self.formula(formula, Spot(home or self.sheet, 0, 0), thing)
        return text if followed == formula else str(followed)

    def formula(self, formula: Formula, at: Spot, thing: str = "", done: Mapping[int, Range] | None = None) -> Formula:
        """`at` is where it stood before the move. The references in `done`, by their index, are already in place."""
        between, references = formula.between, list(formula.references)
        counting = _COUNTS_ROWS if self.move.of_rows else _COUNTS_COLUMNS
        try:
            if self.move.of_rows and functions_in(between) & _PAIR_ROWS:
                self._check_pairs(formula, at)
            for index, argument in enumerate(arguments_in(between)):
                reference = references[index]
                if done and index in done:
                    references[index] = done[index]
                elif argument[:2] in counting and (counted := self._counted(between, index, reference, at, argument)):
                    between, references[index] = counted
                elif isinstance(reference, Range):
                    is_start = argument[:2] in _STARTING_POINTS or ":" in (between[index][-1:], between[index + 1][:1])
                    references[index] = self._range(reference, at, is_start)
                elif isinstance(reference, Structured) and not self.move.of_rows:
                    references[index] = self._structured(reference, at)
        except Broken as how:
            raise cannot_keep(thing or f"the formula in {at}", str(how)) from None
        return Formula(between, tuple(references))

    def _check_pairs(self, formula: Formula, at: Spot) -> None:
        """Ranges that are read side by side, row for row, must all move alike."""
        seen: dict[tuple[tuple[str, int], int], tuple[Reference, bool]] = {}
        for reference, argument in zip(formula.references, arguments_in(formula.between), strict=True):
            for sheet, area in self.book.areas(reference, at) if argument.call[0] in _PAIR_ROWS else ():
                moves = sheet is self.sheet and self.move.touches(area)
                other, other_moves = seen.setdefault((argument.call, area.size[0]), (reference, moves))
                if moves != other_moves and area.top < area.bottom:
                    raise Broken(f"pairs the rows of {other} with those of {reference}, which would no longer match")

    def _range(self, reference: Range, at: Spot, is_start: bool) -> Range:
        sheets, move, area = self.book.sheets_of(reference, at.sheet), self.move, reference.area
        if self.sheet not in sheets:
            return reference
        is_own_row = at.sheet is self.sheet and area.top == area.bottom == at.row
        if is_own_row and area.is_cell and len(sheets) == 1 and (place := move.place(area.top, area.left)):
            return reference.at(Area(*place, *place))
        is_one = reference.form == "cell" and move.of_rows and not is_own_row
        if is_one and area.top == move.last and area.left in self.running_columns:
            return reference.at(area._replace(top=move.positions[-1], bottom=move.positions[-1]))
        is_placeholder = len(move.old) == 1 and (self.sheet.get(area.top, area.left) or Cell()).is_empty
        if is_one and (is_start or is_placeholder) and move.touches(area):
            row = move.positions[0] if area.top == move.first else move.slot(area.top)
            return reference.at(area._replace(top=row, bottom=row))
        moved = self._area(area, move.of_rows and reference.form != "cell" and not is_own_row, reference)
        if moved == area:
            return reference
        if len(sheets) > 1:
            raise Broken(f"refers to {reference}, the same cells of several sheets, of which only one would move")
        return reference.at(moved)

    def _area(self, area: Area, grows: bool, reference: Reference) -> Area:
        try:
            moved = self.move.area(area, grows) if area.is_cell else self._range_at(area, grows)
        except Scattered:
            raise Broken(f"refers to {reference}, whose {self.move.word}s would no longer stand together") from None
        if moved is None:
            raise Broken(f"refers to {reference}, which would be deleted, so it would become #REF!")
        return moved

    def _range_at(self, area: Area, grows: bool) -> Area | None:
        if (area, grows) not in self._ranges:
            self._ranges[area, grows] = self.move.area(area, grows)
        return self._ranges[area, grows]

    def _structured(self, reference: Structured, at: Spot) -> Structured:
        table = self.book.table_of(reference, at)
        if not (table and table.sheet is self.sheet and reference.columns):
            return reference
        columns = [table.column(name) or 0 for name in reference.columns]
        if not all(columns):
            return reference
        moved = self._area(table.area._replace(left=min(columns), right=max(columns)), False, reference)
        names = self.columns_of(table)
        ends = (moved.left, moved.right)[: len(columns)]
        if [names[column] for column in ends] == [table.columns[column - table.area.left] for column in columns]:
            return reference
        return reference.of(tuple(encoded(names[column]) for column in ends))

    def _counted(
        self, between: tuple[str, ...], index: int, reference: Reference, at: Spot, argument: Argument
    ) -> tuple[tuple[str, ...], Reference] | None:
        """Keeps a lookup on the line that it picks by number, as in VLOOKUP(A2, D:F, 3). Excel itself does not."""
        move, areas = self.move, self.book.areas(reference, at)
        found = later_argument(between, index, {**_COUNTS_ROWS, **_COUNTS_COLUMNS}[argument[:2]])
        if (
            move.is_still
            or not found
            or len(areas) != 1
            or areas[0][0] is not self.sheet
            or not move.touches(areas[0][1])
        ):
            return None
        (first, last), lanes = move.split(areas[0][1])
        piece, start, end = found
        number = between[piece][start:end].strip()
        if not number.isdigit():
            if first < last and "MATCH(" not in number.upper() and move.disturbs(first, last):
                raise Broken(f"picks a {move.word} of {reference} by a number that it works out")
            return None
        if not 1 <= int(number) <= last - first + 1:
            return None
        key, picked = move.line(first), move.line(first + int(number) - 1)
        is_lookup = argument.function != "INDEX"
        if picked is None or (is_lookup and key is None):
            line = first + int(number) - 1 if picked is None else first
            raise Broken(f"reads {move.word} {line if move.of_rows else column_letters(line)}, which would be deleted")
        if isinstance(reference, Range) and is_lookup and key and key <= picked:
            stretched = move.fixed(areas[0][1], move.of_rows)
            moved = move.join((key, max(picked, move.split(stretched)[0][1] if stretched else 0)), lanes)
            reference = reference.at(moved)
        else:
            moved = self._area(areas[0][1], isinstance(reference, Structured) and not reference.columns, reference)
            if isinstance(reference, Range):
                reference = reference.at(moved)
            elif isinstance(reference, Structured) and not move.of_rows:
                reference = self._structured(reference, at)
        start_line = move.split(moved)[0][0]
        if is_lookup and key != start_line:
            raise Broken(f"looks values up in the first {move.word} of {reference}, which would no longer be first")
        text = between[piece][:start] + re.sub(r"\d+", str(picked - start_line + 1), between[piece][start:end])
        return (*between[:piece], text + between[piece][end:], *between[piece + 1 :]), reference

    def relaid(self, formula: Formula, origin: int, row: int, in_table_only: bool = False) -> dict[int, Range]:
        """The references of a formula in row `origin` that keep their distance from it when it goes to `row`."""
        move, done = self.move, {}
        for index, reference in enumerate(formula.references):
            if not isinstance(reference, Range) or (reference.fixed[0] and reference.fixed[2]):
                continue
            area = reference.area
            if self.book.sheets_of(reference, self.sheet) != [self.sheet] or not move.carries((area.left, area.right)):
                continue
            if move.touches(area) or not in_table_only:
                copied = reference.copied(row - origin, 0).area
                top = move.positions[0] if area.top == move.first else move.slot(area.top)
                bottom = move.positions[-1] if area.bottom == move.last else move.slot(area.bottom)
                ends = top if reference.fixed[0] else copied.top, bottom if reference.fixed[2] else copied.bottom
                done[index] = reference.at(area._replace(top=ends[0], bottom=ends[1]))
        return done
