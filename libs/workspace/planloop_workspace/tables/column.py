"""A column that is still text, and the questions that are asked of it to find its type."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from planloop_workspace.tables.model import Remark
from planloop_workspace.tables.quoting import literal

if TYPE_CHECKING:
    import duckdb

MISSING = r"(?i)[-–—?]+|n/?a|n\.a\.|#n/a|#div/0!|#value!|#ref!|#num!|#name\?|null|none|nan|nil|\\n|[$€£]\s*-|-\s*[$€£]"  # noqa: RUF001
"""What people and programs write for no value."""


@dataclass
class TextColumn:
    database: "duckdb.DuckDBPyConnection"
    table: str
    field_name: str
    name: str
    places: list[str]
    """For each file in the table, the start of a place in it: `sales.csv, line`."""
    sample: list[str]
    """Its first values, apart from missing ones. They rule most types out at no cost."""
    remarks: list[Remark] = field(default_factory=list)

    @property
    def value(self) -> str:
        """SQL for a cell, which is NULL where the cell stands for no value."""
        cell = self.field_name
        return f"CASE WHEN NOT regexp_full_match({cell}, {literal(MISSING)}) THEN {cell} END"

    def measure(self, *aggregates: str) -> list[int]:
        """Each aggregate is over `v`, the distinct values that are not missing."""
        values = f"SELECT DISTINCT {self.value} AS v FROM {self.table}"
        query = f"SELECT {', '.join(aggregates)} FROM ({values}) WHERE v IS NOT NULL"
        return [int(number or 0) for number in self.database.execute(query).fetchall()[0]]

    def first(self, condition: str) -> str | None:
        """For people: the first cell `v` that meets the condition, and where it stands."""
        found = self.database.execute(
            f"SELECT file, place, v FROM (SELECT file, place, {self.field_name} AS v FROM {self.table}) "
            f"WHERE v IS NOT NULL AND ({condition}) LIMIT 1"
        ).fetchall()
        return next((f"{self.places[file]} {place} has {cell[:60]!r}" for file, place, cell in found), None)

    def first_value(self, condition: str) -> str | None:
        return self.first(f"NOT {matches(MISSING)} AND ({condition})")

    def remark(self, text: str, *, blocking: bool = False) -> None:
        self.remarks.append(Remark(text=f"Column {self.name!r}: {text}", column=self.name, blocking=blocking))


def matches(pattern: str) -> str:
    return f"regexp_full_match(v, {literal(pattern)})"


def count(pattern: str) -> str:
    return f"count_if({matches(pattern)})"
