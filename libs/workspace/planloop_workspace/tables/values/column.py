"""A column that is still text, and the questions that are asked of it to find its type."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from planloop_workspace.tables.model import Remark
from planloop_workspace.tables.quoting import literal
from planloop_workspace.tables.source import Stored

if TYPE_CHECKING:
    import duckdb

MISSING = (
    r"(?i)[-–—?]+|n/?a|n\.a\.|#n/a|#(?:div/0|value|ref|num|null|spill|calc)!|#name\?|null|none|nan|nil|\\n"  # noqa: RUF001
    r"|[$€£]\s*-|-\s*[$€£]"
)
"""What people and programs write for no value."""
_MANY_ROWS = 50_000


@dataclass
class TextColumn:
    database: "duckdb.DuckDBPyConnection"
    table: str
    field_name: str
    name: str
    places: list[str]
    """For each file in the table, the start of a place in it: `sales.csv, line`."""
    row_count: int
    stored: set[Stored]
    sample: list[str] = field(default_factory=list)
    """Its first values, apart from missing ones. They rule most types out at no cost."""
    remarks: list[Remark] = field(default_factory=list)

    @cached_property
    def distinct(self) -> str | None:
        """The name of a table of its different cells `v`, in a long column that has few of them."""
        if self.row_count < _MANY_ROWS:
            return None
        start = f"SELECT count(DISTINCT v) FROM (SELECT {self.field_name} AS v FROM {self.table} LIMIT {_MANY_ROWS})"
        if self.database.execute(start).fetchall()[0][0] > 0.9 * _MANY_ROWS:
            return None
        name = f"{self.table}_{self.field_name}"
        self.database.execute(f"CREATE TABLE {name} AS SELECT DISTINCT {self.field_name} AS v FROM {self.table}")
        return name

    @property
    def cells(self) -> str:
        """SQL for a table that has each of its cells `v` at least once."""
        return self.distinct or f"(SELECT {self.field_name} AS v FROM {self.table})"

    @cached_property
    def first_missing(self) -> str | None:
        return self.first(IS_MISSING)

    def measure(self, *aggregates: str) -> list[int]:
        """Each aggregate is over the values `v` that are not missing. A value may be there once or many times."""
        present = f"NOT {IS_MISSING}" if self.first_missing else "v IS NOT NULL"
        cells = f"(SELECT DISTINCT v FROM {self.cells})" if self.row_count < _MANY_ROWS else self.cells
        query = f"SELECT {', '.join(aggregates)} FROM {cells} WHERE {present}"
        return [int(number or 0) for number in self.database.execute(query).fetchall()[0]]

    def first(self, condition: str) -> str | None:
        """For people: the first cell `v` that meets the condition, and where it stands."""
        if self.distinct and not self.database.execute(f"FROM {self.distinct} WHERE {condition} LIMIT 1").fetchall():
            return None
        found = self.database.execute(
            f"SELECT file, place, v FROM (SELECT file, place, {self.field_name} AS v FROM {self.table}) "
            f"WHERE v IS NOT NULL AND ({condition}) LIMIT 1"
        ).fetchall()
        return next((f"{self.places[file]} {place} has {cell[:60]!r}" for file, place, cell in found), None)

    def first_value(self, condition: str) -> str | None:
        return self.first(f"NOT {IS_MISSING} AND ({condition})")

    def remark(self, text: str, *, blocking: bool = False, is_note: bool = False, recast: str | None = None) -> None:
        text = f"Column {self.name!r}: {text}"
        self.remarks.append(Remark(text=text, column=self.name, blocking=blocking, is_note=is_note, recast=recast))


def matches(pattern: str) -> str:
    return f"regexp_full_match(v, {literal(pattern)})"


def count(pattern: str) -> str:
    return f"count_if({matches(pattern)})"


# None of them starts with a digit, which spares most cells the pattern.
IS_MISSING = f"(CASE WHEN v >= '0' AND v < ':' THEN false ELSE {matches(MISSING)} END)"
