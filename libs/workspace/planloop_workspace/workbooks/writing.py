"""Writes values, as the reader gives them, into the cells of a table."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from planloop_workspace.editing.model import Value, is_number
from planloop_workspace.workbooks.areas import Area, Place
from planloop_workspace.workbooks.book import Book, Scalar, Spot
from planloop_workspace.workbooks.package import discard, recount
from planloop_workspace.workbooks.refusals import cannot_keep
from planloop_workspace.workbooks.sheets import Cell, Sheet
from planloop_workspace.workbooks.styles import Styles
from planloop_workspace.workbooks.values import check_length, format_for, hold, scalar

_TEMPORAL = ("date", "clock", "duration")


class Writer:
    def __init__(self, book: Book, sheet: Sheet, styles: Styles, rows: Sequence[int]) -> None:
        """`rows` are the table's data."""
        self._book, self._sheet, self._styles, self._rows = book, sheet, styles, rows
        self._usual: dict[int, str] = {}
        self.changed: set[Spot] = set()

    def unmerged(self, values: Mapping[Place, Value], new_rows: set[int]) -> dict[Place, Value]:
        """The same values, with those for merged cells given to the first cell of each merge."""
        sheet, found, rows = self._sheet, dict(values), set(self._rows)
        for element in sheet.root.findall("{*}mergeCells/{*}mergeCell"):
            area = Area.parse(element.get("ref"))
            given = {place: values[place] for place in area.places() if place in values}
            given = {place: value for place, value in given.items() if value is not None or place[1] == area.left}
            if area.top == area.bottom and area.top in new_rows and len(set(given.values())) > 1:
                listing = element.getparent()
                discard(element)
                recount(listing)
                continue
            for place in area.places():
                found.pop(place, None)
            first = sheet.get(area.top, area.left) or Cell()
            if all(is_same(self.held(value, first.style), self._book.value(first)) for value in given.values()):
                continue
            spanned = {row for row in range(area.top, area.bottom + 1) if row in rows}
            if len(set(given.values())) > 1 or not spanned <= {row for row, _ in given}:
                raise cannot_keep(f"the merged cells {sheet.name}!{area}", "would have to hold different values")
            found[area.top, area.left] = next(iter(given.values()))
        return found

    def held(self, value: Value, style: str) -> Scalar:
        """What a cell of this style holds when it shows the value."""
        shown = self._styles.format(style)
        if isinstance(value, str) and shown.meaning == "code":
            digits = re.sub("[^0-9]", "", value)
            if 0 < len(digits) <= 15 and shown.as_code(int(digits)) == value:
                return float(digits)
        if shown.meaning == "percent" and is_number(value):
            value = Decimal(str(value)) / 100
        return scalar(value, self._book.from_1904) if value != "" else None

    def write(self, row: int, column: int, value: Value) -> None:
        check_length(value, row, column)
        if value is None and self._sheet.get(row, column) is None:
            return
        cell, styles = self._sheet.cell(row, column), self._styles
        if cell.is_empty and value is not None and styles.is_general(cell.style) and row >= self._rows[0]:
            cell.style = styles.with_format_of(cell.style, self._usual_style(column))
        held, before = self.held(value, cell.style), self._book.value(cell)
        if (code := self._needed_format(value, held, before, cell.style)) is not None:
            cell.style = styles.with_format(cell.style, code)
        cell.formula = cell.formula_attributes = cell.attributes = None
        hold(cell, held)
        self._sheet.changed = True
        self.changed.add(Spot(self._sheet, row, column))

    def _usual_style(self, column: int) -> str:
        """An empty cell often has no format, and 12 must not go unscaled into a column of percentages."""
        if column not in self._usual:
            cells = (self._sheet.get(row, column) for row in reversed(self._rows))
            numbers = (cell for cell in cells if cell and cell.kind == "n" and not cell.is_empty)
            self._usual[column] = next((cell.style for cell in numbers), "0")
        return self._usual[column]

    def _needed_format(self, value: Value, held: Scalar, before: Scalar, style: str) -> str | None:
        """None where the cell's own format shows the value as what it is."""
        meaning, code = self._styles.format(style).meaning, format_for(value)
        if not isinstance(held, float):
            return code if isinstance(value, str) and code else None
        if isinstance(value, datetime):
            hides_time = held % 1 and isinstance(before, float) and not before % 1
            fits = meaning == "date" and not hides_time
            return None if fits else code if held % 1 else format_for(value.date())
        if isinstance(value, date):
            return None if meaning == "date" else code
        if isinstance(value, time | timedelta):
            return None if meaning == "duration" or (meaning == "clock" and 0 <= held < 1) else code
        return code if meaning in _TEMPORAL or (code and self._styles.is_general(style)) else None


def is_same(one: Scalar, other: Scalar) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-12, abs_tol=1e-8)
    return (None if one == "" else one) == (None if other == "" else other)
