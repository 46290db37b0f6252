"""A change to a table, apart from the format of its file."""

from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal

Value = bool | int | float | Decimal | str | datetime | date | time | timedelta | None
"""As the reader gives it, so a cell that shows 12% is 12. Text is always text, and never a formula."""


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

    @property
    def changes_nothing(self) -> bool:
        return self.new_rows == self.rows and self.new_columns == self.columns and not (self.names or self.cells)
