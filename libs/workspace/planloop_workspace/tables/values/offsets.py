"""Times with an offset from UTC: those of one place keep its clock, and those of several are converted."""

import re
from collections.abc import Sequence

from planloop_workspace.tables.quoting import literal
from planloop_workspace.tables.values.column import TextColumn, count

OFFSET = r" ?(?:Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?)"
_AFTER_CLOCK = rf":[0-9.]+ ?(?:[AaPp][Mm])?({OFFSET})$"
_MONTHS_OF_CHANGE = {"03", "04", "09", "10", "11"}


def has_offsets(column: TextColumn) -> bool:
    """Other than UTC's own."""
    is_timed = any(":" in value for value in column.sample)
    return is_timed and column.measure(count(r".*:[0-9.]+ ?(?:[AaPp][Mm] ?)?[-+][0-9:]+")) != [0]


def to_utc() -> str:
    """SQL for the interval that turns the clock of `v` into UTC."""
    return _to_utc(_offset("v"))


def keeps_own_clock(columns: Sequence[TextColumn]) -> bool:
    """Whether a table's times all have one offset, or two that follow summer time, and no row has both."""
    timed = [column for column in columns if any(re.search(_AFTER_CLOCK, value) for value in column.sample)]
    if not timed:
        return False
    database, table = timed[0].database, timed[0].table
    month = "regexp_extract(v, '^[0-9]{4}[-/.]([0-9]{2})', 1)"
    seen = " UNION ".join(
        f"SELECT DISTINCT {_offset('v')} AS written, {month} AS month FROM {column.cells}" for column in timed
    )
    months: dict[float, set[str]] = {}
    for shift, name in database.execute(
        f"SELECT epoch({_to_utc('written')}), month FROM ({seen}) WHERE written > ''"
    ).fetchall():
        months.setdefault(shift, set()).add(name)
    if len(months) != 2 or max(months) - min(months) != 3600:
        return len(months) == 1
    offsets = ", ".join(f"nullif({_offset(column.field_name)}, '')" for column in timed)
    is_split = database.execute(f"FROM {table} WHERE len(list_distinct([{offsets}])) > 1 LIMIT 1").fetchall()
    return not is_split and months[min(months)] & months[max(months)] <= _MONTHS_OF_CHANGE


def _offset(cell: str) -> str:
    return f"regexp_extract({cell}, {literal(_AFTER_CLOCK)}, 1)"


def _to_utc(offset: str) -> str:
    start = f"('2000-01-01 00:00:00' || regexp_extract({offset}, '[-+].*'))::TIMESTAMPTZ::TIMESTAMP"
    return f"({start} - TIMESTAMP '2000-01-01')"
