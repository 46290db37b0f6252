"""One of the two tables, column by column, with its cells in the forms that are compared."""

import tempfile
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from functools import cached_property
from pathlib import Path

from planloop_contracts.base import PlanloopError
from planloop_contracts.words import plain_words
from planloop_workspace.editing.model import TypedTable, Value
from planloop_workspace.editing.spelling import spelled_cells
from planloop_workspace.editing.values import KINDS, value_of
from planloop_workspace.tables.cells import cell_text
from planloop_workspace.tables.located import read_tables
from planloop_workspace.tables.model import Conventions, ResultKind


@dataclass(eq=False)
class Column:
    name: str
    values: list[Value]
    shown: list[str]
    problem: str | None = None
    """Why its cells have no one reading, so that they are text."""

    @cached_property
    def heading(self) -> str:
        return heading_of(self.name)

    @cached_property
    def kind(self) -> ResultKind:
        found = {KINDS.get(type(value), "text") for value in self.values if value is not None}
        return found.pop() if len(found) == 1 else "timestamp" if found == {"date", "timestamp"} else "text"

    @cached_property
    def plain(self) -> list[str]:
        """Each cell in one spelling, so that 1,200.50 equals 1200.5."""
        return list(map(_plain, self.values))

    @cached_property
    def folded(self) -> list[str]:
        """As keys are compared: without case, or the leading zeros that a spreadsheet drops."""
        return [cell.lstrip("0") or "0" if cell.isdigit() else cell.casefold() for cell in self.plain]

    @cached_property
    def amounts(self) -> list[Decimal | None]:
        return [Decimal(cell) if _is_number(v) else None for v, cell in zip(self.values, self.plain, strict=True)]

    @cached_property
    def holds_amounts(self) -> bool:
        """A few stray cells of text do not count against it."""
        return 2 * sum(amount is not None for amount in self.amounts) > sum(map(bool, self.plain))

    @cached_property
    def holds_text(self) -> bool:
        return self.kind == "text" and not (self.holds_amounts or self.problem)

    @cached_property
    def variety(self) -> float:
        """1 where every row has a value of its own."""
        return len(set(self.folded) - {""}) / max(len(self.folded), 1)


@dataclass
class Side:
    name: str
    columns: list[Column]
    warnings: list[str]
    notes: list[str]

    @property
    def size(self) -> int:
        return len(self.columns[0].values)

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.heading == heading_of(name)), None)


def heading_of(name: str) -> str:
    """`First name` and `first_name` are one heading."""
    return "".join(plain_words(name)) or name


def read_side(name: str, source: bytes | TypedTable, conventions: Conventions) -> Side:
    if isinstance(source, TypedTable):
        columns = [
            Column(title, [value_of(row[at], kind) for row in source.rows], [row[at] for row in source.shown])
            for at, (title, kind) in enumerate(zip(source.columns, source.kinds, strict=True))
        ]
        return Side(name, columns, [], [])
    with tempfile.TemporaryDirectory() as scratch:
        if not (tables := read_tables(name, source, conventions, Path(scratch), lines=True)):
            raise PlanloopError("empty_table", f"{name} is empty")
    table = tables[0]
    problems = {remark.column: remark.text for remark in table.remarks if remark.blocking}
    columns = [
        Column(title, table.readings(at), spelled_cells(table, at), problems.get(title))
        for at, title in enumerate(table.columns)
    ]
    remarks = [remark for remark in table.remarks if not remark.column]
    warnings = [remark.text for remark in remarks if not remark.is_note]
    if tables[1:]:
        warnings.append(f"{name} holds {len(tables)} tables, and only the first was compared.")
    return Side(name, columns, warnings, [remark.text for remark in remarks if remark.is_note])


def _is_number(value: Value) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool) and Decimal(value).is_finite()


def _plain(value: Value) -> str:
    if _is_number(value):
        return f"{Decimal(cell_text(value)).normalize() + 0:f}"
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return " ".join(cell_text(value).split())
