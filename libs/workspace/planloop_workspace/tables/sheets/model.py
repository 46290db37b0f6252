"""A sheet as rows of text, which the reader of each format fills."""

import math
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from planloop_workspace.tables.cells import cell_text, uniform
from planloop_workspace.tables.sheets.number_formats import GENERAL, NumberFormat, length_of, moment_of
from planloop_workspace.tables.source import Stored
from planloop_workspace.workbooks.areas import Area

_MAX_HOURS_AS_DAYS = 400
_MAX_DAYS = 40_000


class Fault(NamedTuple):
    """Why a cell has no value."""

    shown: str
    cause: str


@dataclass
class Sheet:
    """Rows are numbered from 1 and columns from 0. Only the rows that hold something are kept."""

    title: str
    is_hidden: bool = False
    from_1904: bool = False
    rows: dict[int, list[str]] = field(default_factory=dict)
    merged: list[Area] = field(default_factory=list)
    hidden_rows: set[int] = field(default_factory=set)
    errors: dict[tuple[int, int], Fault] = field(default_factory=dict)
    """In `rows` these cells are empty."""
    stored: dict[int, set[Stored]] = field(default_factory=dict)
    """By column."""

    def text(self, row: int, column: int) -> str:
        cells = self.rows.get(row, ())
        return cells[column] if column < len(cells) else ""

    def put(self, row: int, column: int, text: str) -> None:
        if text := uniform(text).strip():
            cells = self.rows.setdefault(row, [])
            if column == len(cells):
                cells.append(text)
            else:
                cells += [""] * (column + 1 - len(cells))
                cells[column] = text

    def put_error(self, row: int, column: int, code: str) -> None:
        self.errors[row, column] = Fault(code, f"shows the error {code}")

    def put_number(self, row: int, column: int, value: float, look: NumberFormat = GENERAL) -> None:
        """Keeps every digit of the value, however few the format shows."""
        if math.isfinite(value):
            text, stored = self._shown(value, look)
            self.put(row, column, text)
            if stored:
                self.stored.setdefault(column, set()).add(stored)

    def _shown(self, value: float, look: NumberFormat) -> tuple[str, Stored | None]:
        match look.meaning:
            case "clock" | "date" if 0 <= value < 1:
                return cell_text(length_of(value)), "clock"
            case "duration" if abs(value) < _MAX_DAYS:
                return cell_text(length_of(value)), "duration"
            case "clock" if abs(value) < _MAX_HOURS_AS_DAYS:
                return cell_text(length_of(value)), "duration"
            case "clock" | "date" if moment := moment_of(value, self.from_1904):
                return cell_text(moment), None
            case "code" if value >= 0 and value == int(value):
                return look.as_code(int(value)), None
        text = cell_text(value)
        if look.meaning == "percent":
            text = cell_text(Decimal(text) * 100)
        return look.with_unit(text), "fraction" if "." in text else None
