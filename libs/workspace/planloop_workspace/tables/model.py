"""What goes into the table reader, and what comes out."""

from dataclasses import dataclass
from typing import Literal

from planloop_contracts.base import Message

Cell = bool | int | float | str | None
"""Dates, times and nested values are text."""
Kind = Literal["number", "text", "date", "boolean", "other"]
ResultKind = Literal["number", "text", "date", "timestamp", "time", "duration", "boolean", "other"]
FILE_COLUMN = "source_file"
HIDDEN = "__"
PLACE = "__place"
"""The column with each row's line, row or record number in its file."""
PLACES_OF = "__places_of_"
"""Starts the name of the table that holds that column, row for row, for a table that questions are asked on."""
LINK = "__row_of_"
"""Starts the name of a column that ties the rows of a nested list to the record that holds them."""


class Conventions(Message):
    """What the user has said about files that could be read in two ways."""

    legacy_encoding: str | None = None
    decimal_mark: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None


class Column(Message):
    name: str
    type: str
    """As DuckDB names it."""
    kind: Kind
    distinct: int
    nulls: int
    min: Cell
    max: Cell
    values: list[Cell]
    """The most frequent first. All of them, when there are as many as `distinct`."""
    problem: str | None = None
    """Why it has no one reading, with the fix. It is kept as text, and a query that names it is refused."""


class Table(Message):
    name: str
    files: list[str]
    row_count: int
    columns: list[Column]


class Remark(Message):
    """Something that was skipped or assumed, or that could not be decided."""

    text: str
    column: str | None = None
    """When set, it concerns only queries that use this column."""
    blocking: bool = False
    is_note: bool = False
    """It only tells how the file was read, and leaves nothing to check. So it is evidence, and no warning."""
    unless_named: list[str] = []
    """It does not concern a query that names one of these columns."""
    recast: str | None = None
    """SQL for another reading of the column's value `v`. It is tried, and said, only if a query fails without it."""


class Loaded(Message):
    part: str
    """The name of the sheet or table that it was made from, or else its own."""
    files: list[str]
    remarks: list[Remark]


class Contents(Message):
    """What a database holds."""

    tables: dict[str, Loaded] = {}
    parts: list[str] = []
    """The names of all the sheets and tables in the files, whether or not they were loaded."""


@dataclass(frozen=True)
class Result:
    columns: list[str]
    kinds: list[ResultKind]
    rows: list[list[Cell]]
    """A date, timestamp or time is in ISO form, and a duration is hours, minutes and seconds, as in `41:15:00`."""
    warnings: list[str]
    tables: list[str]
    """Those that the query names."""
    notes: list[str]
