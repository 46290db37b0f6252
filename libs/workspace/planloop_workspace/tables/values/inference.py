"""Gives each column of text the type that all of its values have."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from planloop_workspace.tables.model import Conventions
from planloop_workspace.tables.values import dates, numbers
from planloop_workspace.tables.values.column import MISSING, TextColumn, count
from planloop_workspace.tables.values.durations import duration_sql
from planloop_workspace.tables.values.offsets import keeps_own_clock

if TYPE_CHECKING:
    import duckdb

STAY_APART = "count as different values."
SORTS_AS_TEXT = "so it sorts and compares by its characters, and not by size or time."
_ORDERED = re.compile(
    r"(?i)[0-9]{1,2}(?:[:.][0-9]{2}){0,2} ?[ap]\.?m\.?"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-. ']+[0-9]{2,4}"
    r"|-?[0-9][0-9.,]* [^\W\d]{1,8}|-?[0-9][0-9.,]*(?:[kmc]?[gml]|[kmgt]b|m?s|h|min|lbs?|oz)"
)
"""Times with AM and PM, months with their year, and measures."""
_FEW_VALUES = 20
_BOOLEAN = ("true", "false")


def typed_columns(columns: list[TextColumn], conventions: Conventions, usual_mark: str | None) -> dict[str, str]:
    """SQL that converts `v`, for each column that is not to stay text. What was assumed goes to their remarks."""
    filled = [column for column in columns if column.sample]
    dated = [
        days
        for column in filled
        if dates.looks_dated(column.sample) and (days := dates.survey(column, conventions.date_order))
    ]
    numeric = [found for column in filled if numbers.looks_numeric(column.sample) and (found := numbers.survey(column))]
    converted = {column.name: "v::BOOLEAN" for column in filled if _is_boolean(column)}
    converted |= {column.name: sql for column in filled if (sql := duration_sql(column))}

    orders = {min(days.orders) for days in dated if len(days.orders) == 1} - {"ymd"}
    own_clock = keeps_own_clock([days.column for days in dated])
    for days in dated:
        if order := dates.choose_order(days, conventions.date_order, orders):
            converted[days.column.name] = dates.date_sql(days, order, own_clock)

    marks = {min(found.marks) for found in numeric if len(found.marks) == 1}
    units = next((column.name for column in filled if all(re.fullmatch(numbers.UNIT, v) for v in column.sample)), None)
    for amounts in numeric:
        mark = numbers.choose_mark(amounts, conventions.decimal_mark, marks, usual_mark)
        if mark and (sql := numbers.number_sql(amounts, mark, units)):
            converted[amounts.column.name] = sql

    for column in filled:
        dates.offer_compact_dates(column)
        if sql := dates.serial_date_sql(column):
            converted[column.name] = sql
        if column.name not in converted:
            _remark_on_spellings(column)
            if len(set(column.sample)) > 1 and all(map(_ORDERED.fullmatch, column.sample)):
                column.remark(f"{column.sample[0]!r} is text, {SORTS_AS_TEXT}")
        elif column.first_missing:
            # A formula's error stands where a value should be.
            error = column.first("starts_with(v, '#')")
            column.remark(f"{error or column.first_missing}; such cells count as empty.", is_note=not error)
    return converted


def strays(database: "duckdb.DuckDBPyConnection", cells: Collection[str]) -> set[str]:
    """The cells that are no numbers among mostly numbers, or no dates among mostly dates."""
    values = [cell for cell in cells if cell and not re.fullmatch(MISSING, cell)]
    if dates.looks_dated(values):
        query = f"SELECT v FROM (SELECT DISTINCT unnest(?::VARCHAR[]) AS v) WHERE {dates.is_no_date()}"
        return {value for (value,) in database.execute(query, [values]).fetchall()}
    return {value for value in values if not numbers.looks_numeric([value])} if numbers.looks_numeric(values) else set()


def _remark_on_spellings(column: TextColumn) -> None:
    """`North` and `NORTH` stay two values, and a total by region would hide that."""
    if len(set(column.sample)) == len(column.sample) > _FEW_VALUES:
        return
    for one, other in column.database.execute(
        f"SELECT min(v), max(v) FROM (SELECT DISTINCT v FROM {column.cells}) "
        "GROUP BY rtrim(lower(v), '.') HAVING count(*) > 1 ORDER BY 1 LIMIT 1"
    ).fetchall():
        column.remark(f"{one[:60]!r} and {other[:60]!r} {STAY_APART}")


def _is_boolean(column: TextColumn) -> bool:
    if not all(value.lower() in _BOOLEAN for value in column.sample):
        return False
    total, booleans = column.measure("count(*)", count(f"(?i){'|'.join(_BOOLEAN)}"))
    return total == booleans
