"""Dates and times as people write them."""

import re
from dataclasses import dataclass

from planloop_workspace.tables.column import TextColumn, count, matches
from planloop_workspace.tables.quoting import literal

_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?"
_OFFSET = r" ?(?:Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?)"
_TIME = rf"(?:,? +|T)({_CLOCK}) ?([AaPp][Mm])?({_OFFSET})?"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
_WEEKDAY = "(?i:mon|tue|wed|thu|fri|sat|sun)[A-Za-z]{0,6},? "
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
_YEAR = "[0-9]{2}(?:[0-9]{2})?"
_YEAR_FIRST = "[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}"
_DOTTED = r"[0-9]{1,2}\. ?[0-9]{1,2}\. ?[0-9]{4}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}"
_NUMERIC = rf"[0-9]{{1,2}}[-/][0-9]{{1,2}}[-/]{_YEAR}|{_DOTTED}"
_NAMED = rf"(?:{_WEEKDAY})?(?:{_DAY}[-/. ]*{_MONTH}[-/., ]*{_YEAR}|{_MONTH}[-. ]+{_DAY}[-, ]+{_YEAR})"
_ANY = re.compile(f"(?:{_YEAR_FIRST}|{_NUMERIC}|{_NAMED})(?:{_TIME})?")
_ISO = "[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9]{2}:[0-9]{2}:[0-9]{2})?"
_SERIAL = "[345][0-9]{4}"
_DATE_NAME = re.compile(r"(?:^|[ _])(?:date|datum)$", re.IGNORECASE)
_ORDERS = {"dmy": "%d %m", "mdy": "%m %d"}
_NAMES = {"dmy": "day first", "mdy": "month first"}


def looks_dated(column: TextColumn) -> bool:
    return sum(bool(_ANY.fullmatch(value)) for value in column.sample) >= len(column.sample) / 2


@dataclass(frozen=True)
class Dates:
    """What a column of dates shows of how they are written."""

    column: TextColumn
    orders: frozenset[str]
    """The orders of day and month under which every value can be read."""
    order_matters: bool = False
    dotted: bool = False
    iso: bool = False


def _day(order: str) -> str:
    """SQL for the day of `v`, or NULL. Each spelling becomes three words, with the month cut to three letters."""
    words = "v"
    for pattern, replacement in (
        (f"{_TIME}$|^{_WEEKDAY}", ""),
        ("([0-9])(?:st|nd|rd|th)", r"\1"),
        ("([A-Za-z]{3})[A-Za-z]*", r" \1 "),
        ("[-/., ]+", " "),
    ):
        words = f"regexp_replace({words}, {literal(pattern)}, {literal(replacement)}, 'g')"
    formats = [f"{start} {year}" for start in (_ORDERS[order], "%d %b", "%b %d") for year in ("%y", "%Y")]
    return (
        f"(CASE WHEN {matches(_YEAR_FIRST + '.*')} THEN try_strptime({words}, '%Y %m %d') "
        f"ELSE try_strptime(trim({words}), {formats}) END)"
    )


def survey(column: TextColumn) -> Dates | None:
    """None if the column is to stay text."""
    total, dates, iso, dotted = column.measure(
        "count(*)",
        count(_ANY.pattern),
        f"count_if({matches(_ISO)} AND TRY_CAST(v AS TIMESTAMP) IS NOT NULL)",
        count(f"(?:{_DOTTED}).*"),
    )
    if iso == total:
        return Dates(column, frozenset(_ORDERS), iso=True)
    dmy, mdy = (f"({_day(order)} + {_time_of_day()})" for order in _ORDERS)
    *readable, either, differing = column.measure(
        f"count({dmy})", f"count({mdy})", f"count(coalesce({dmy}, {mdy}))", f"count_if({dmy} <> {mdy})"
    )
    if min(dates, either) < total:
        odd = column.first_value(f"NOT {matches(_ANY.pattern)} OR coalesce({dmy}, {mdy}) IS NULL")
        column.remark(f"{odd}, which is not a date, so the column is text, and sorts and compares as text.")
        return None
    orders = frozenset(order for order, number in zip(_ORDERS, readable, strict=True) if number == total)
    if not orders:
        first, second = column.first_value(f"{dmy} IS NULL"), column.first_value(f"{mdy} IS NULL")
        column.remark(f"{first}, but {second}; write day and month in one order.", blocking=True)
        return None
    return Dates(column, orders, order_matters=differing > 0, dotted=dotted == total)


def choose_order(dates: Dates, setting: str | None, shown: set[str]) -> str | None:
    """`shown` holds the orders that other columns prove."""
    if len(dates.orders) == 1 or not dates.order_matters:
        return min(dates.orders)
    if setting:
        return setting
    column = dates.column
    example = column.first_value(f"{_day('dmy')} <> {_day('mdy')}")
    if order := (min(shown) if len(shown) == 1 else "dmy" if dates.dotted else None):
        reason = "other columns are" if len(shown) == 1 else "dates with dots usually are"
        column.remark(f"{example}, read {_NAMES[order]} as {reason}; the setting date_order overrides that.")
        return order
    column.remark(
        f"{example}, and no date shows whether the day or the month comes first; "
        "set date_order (PLANLOOP_DATE_ORDER) to dmy or mdy.",
        blocking=True,
    )
    return None


def serial_date_sql(column: TextColumn) -> str | None:
    """For a column named as a date that holds a spreadsheet's count of days, between the years 1982 and 2064."""
    if not _DATE_NAME.search(column.name) or not all(re.fullmatch(_SERIAL, value) for value in column.sample):
        return None
    if column.first_value(f"NOT {matches(_SERIAL)}"):
        return None
    column.remark(f"{column.first_value('true')}, read as a spreadsheet's number for a date.")
    return "DATE '1899-12-30' + v::INTEGER"


def _time_part(group: int) -> str:
    return f"regexp_extract(v, {literal(_TIME + '$')}, {group})"


def _time_of_day() -> str:
    """SQL for the time in `v` as an interval, or NULL if no clock shows such a time."""
    seconds = f"epoch(TRY_CAST(coalesce(nullif({_time_part(1)}, ''), '0:00') AS TIME))"
    half = f"CASE lower({_time_part(2)}) WHEN 'am' THEN 0 WHEN 'pm' THEN 43200 END"
    return f"to_microseconds((coalesce({seconds} % 43200 + {half}, {seconds}) * 1e6)::BIGINT)"


def date_sql(dates: Dates, order: str) -> str:
    """SQL that turns `v` into a date, or into a timestamp where some value has a time of day."""
    column = dates.column
    moment = "v::TIMESTAMP" if dates.iso else f"({_day(order)} + {_time_of_day()})"
    timed, zoned = column.measure(f"count_if({moment}::TIME <> TIME '0:00')", count(r".*:[0-9.]+ ?[-+][0-9:]+"))
    if zoned:
        column.remark("times with an offset are converted to UTC.")
        offset = f"regexp_extract({_time_part(3)}, '[-+].*')"
        return f"({moment} + (('2000-01-01 00:00:00' || {offset})::TIMESTAMPTZ::TIMESTAMP - TIMESTAMP '2000-01-01'))"
    return moment if timed else f"{moment}::DATE"
