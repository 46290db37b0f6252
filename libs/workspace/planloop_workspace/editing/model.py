"""A table as it passes between steps, and a change to one, apart from the format of any file."""

from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple

from planloop_contracts.base import Message
from planloop_workspace.tables.model import ResultKind

Value = bool | int | float | Decimal | str | datetime | date | time | timedelta | None
"""As the reader gives it, so a cell that shows 12% is 12. Text is always text, and never a formula."""


EDITED_SUFFIXES = (".csv", ".tsv", ".tab", ".psv", ".txt", ".xlsx", ".xlsm", ".json", ".jsonl", ".ndjson")
"""Of the files whose tables can be changed in place."""
APPENDED_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm")
"""Of those that rows can be added to."""

CLEANING_ACTIONS = (
    *("trim", "lowercase", "uppercase", "titlecase", "drop_empty", "drop_invalid"),
    *("dedupe", "dedupe_keep_last", "sort", "sort_descending"),
)
"""What can be done to a list, in the order in which it is done."""


class Origin(Message):
    """Where a table was read, and how."""

    files: list[str] = []
    parts: list[str] = []
    """The sheets, or other tables of those files, by name. With none, it was the first."""
    as_lines: bool = False
    """A plain list was read with no header."""
    tidied: bool = False
    """It was read for a question, which takes `NORTH` for `North` and `12 kg` for 12."""
    places: list[tuple[int, int]] | None = None
    """Where it is known, each row's file, by its index in `files`, and its place there."""
    digests: list[str] = []
    """Of the files, as they were when `places` held."""
    trims: list[int] = []
    """The columns whose spacing is to be tidied in the file too."""
    drops_empty_rows: bool = False


class TypedTable(Message):
    columns: list[str]
    kinds: list[ResultKind]
    rows: list[list[str]]
    """Each cell in the one spelling of its kind, such as `-1234.5` or `2024-01-31`, or empty."""
    spelled: list[list[str]] | None = None
    """The cells as their file spells them, where the result shows them so."""
    origin: Origin | None = None
    """None for a table that was given as text."""

    @property
    def shown(self) -> list[list[str]]:
        return self.rows if self.spelled is None else self.spelled


class ColumnCells(NamedTuple):
    """In a formula: a column's cell in the formula's own row, or with `whole` all of its data."""

    column: int
    whole: bool = False


FormulaParts = tuple[str | ColumnCells, ...]


class CellFormat(NamedTuple):
    """What is None stays as it is. A colour is six hexadecimal digits."""

    bold: bool | None = None
    italic: bool | None = None
    color: str | None = None
    fill: str | None = None
    number_format: str | None = None

    def overlaid(self, other: "CellFormat") -> "CellFormat":
        return self._replace(**{name: value for name, value in other._asdict().items() if value is not None})


@dataclass(frozen=True)
class TableEdit:
    """Rows are numbered from 1 and columns from 0, by their places in the sheet or file as it is."""

    header_rows: list[int]
    """Empty for a table with no header. The last of them holds the columns' own names."""
    rows: list[int]
    """The table's data, ascending. Whatever stands between, beside or around these is not the table's."""
    columns: list[int]
    """Ascending."""
    new_rows: list[int | None]
    """The rows that it is to have, in order: one of `rows`, or None for a new one. The others are deleted."""
    new_columns: list[int | None]
    """Likewise."""
    names: dict[int, str] = field(default_factory=dict)
    """The headings of new and renamed columns, by their index in `new_columns`."""
    cells: dict[tuple[int, int], Value] = field(default_factory=dict)
    """Changed cells, and all those of new rows and columns, by their indexes in `new_rows` and `new_columns`."""
    formulas: dict[tuple[int, int], FormulaParts] = field(default_factory=dict)
    """For a sheet: those of `cells` that get a formula, which must give their value."""
    formats: dict[tuple[int | None, int], CellFormat] = field(default_factory=dict)
    """For a sheet. The header's row is None."""
    frozen: bool = False
    """For a sheet: its header is to stay in view."""

    @property
    def changes_nothing(self) -> bool:
        is_still = self.new_rows == self.rows and self.new_columns == self.columns
        return is_still and not (self.names or self.cells or self.formats or self.frozen)


def is_number(value: Value) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)
