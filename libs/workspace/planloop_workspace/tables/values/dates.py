"""Dates and times as people write them."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from planloop_workspace.tables.quoting import literal
from planloop_workspace.tables.values.column import TextColumn, count, matches
from planloop_workspace.tables.values.offsets import OFFSET, has_offsets, to_utc

_CLOCK = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?"
_TIME = rf"(?:,? +|T)({_CLOCK}) ?([AaPp][Mm])?({OFFSET})?"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}"
_WEEKDAY = "(?i:mon|tue|wed|thu|fri|sat|sun)[A-Za-z]{0,6},? "
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
_YEAR = "[0-9]{2}(?:[0-9]{2})?"
_YEAR_FIRST = "[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}"
_DOTTED = r"[0-9]{1,2}\. ?[0-9]{1,2}\. ?[0-9]{4}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}"
_NUMERIC = rf"[0-9]{{1,2}}[-/][0-9]{{1,2}}[-/]{_YEAR}|{_DOTTED}"
_NAMED = rf"(?:{_WEEKDAY})?(?:{_DAY}[-/. ]*{_MONTH}[-/., ]*{_YEAR}|{_MONTH}[-. ]+{_DAY}[-, ]+{_YEAR})"
_ANY = re.compile(f"(?:{_YEAR_FIRST}|{_NUMERIC}|{_NAMED})(?:{_TIME})?")
_ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,6})?Z?)?"
_COMPACT = "(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9](?:[0-2][0-9][0-5][0-9][0-5][0-9])?"
_SHORT = r"([0-9]{2})[-/.][0-9]{2}[-/.]([0-9]{2})(?:[ T,].*)?"
_SERIAL = "[345][0-9]{4}"
_DATE_NAME = re.compile(r"(?:^|[ _])(?:date|datum)$", re.IGNORECASE)
_BIRTH_NAME = re.compile(r"(?i)birth|(?<![a-z])(?:born|dob|geb)|naissance|nacimiento|hired?|joined|founded|died")
_FUTURE_NAME = re.compile(r"(?i)expir|matur|(?<![a-z])(?:due|until|ends?|retire)")
_ORDERS = {"dmy": "%d %m", "mdy": "%m %d"}


def looks_dated(values: Sequence[str]) -> bool:
    return sum(bool(_ANY.fullmatch(value)) for value in values) >= len(values) / 2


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
    if order == "ymd":
        return f"try_strptime({words}, '%y %m %d')"
    formats = [f"{start} {year}" for start in (_ORDERS[order], "%d %b", "%b %d") for year in ("%y", "%Y")]
    return (
        f"(CASE WHEN {matches(_YEAR_FIRST + '.*')} THEN try_strptime({words}, '%Y %m %d') "
        f"ELSE try_strptime(trim({words}), {formats}) END)"
    )


def is_no_date() -> str:
    """SQL for whether `v` is no date in either order."""
    return f"NOT {matches(_ANY.pattern)} OR coalesce({', '.join(map(_day, _ORDERS))}) + {_time_of_day()} IS NULL"


def survey(column: TextColumn, setting: str | None) -> Dates | None:
    """None if the column is to stay text."""
    total, iso = column.measure("count(*)", f"count_if({matches(_ISO)} AND TRY_CAST(v AS TIMESTAMP) IS NOT NULL)")
    if iso == total:
        return Dates(column, frozenset(_ORDERS), iso=True)
    dates, numeric, dotted = column.measure(count(_ANY.pattern), count(f"(?:{_NUMERIC}).*"), count(f"(?:{_DOTTED}).*"))
    if dates == total and not setting and _is_year_first(column):
        column.remark(
            f"{column.first_value('true')}, read with the year first, since the last number varies as days do."
        )
        return Dates(column, frozenset({"ymd"}))
    dmy, mdy = (f"({_day(order)} + {_time_of_day()})" for order in _ORDERS)
    *readable, either, differing = column.measure(
        f"count({dmy})", f"count({mdy})", f"count(coalesce({dmy}, {mdy}))", f"count_if({dmy} <> {mdy})"
    )
    if min(dates, either) < total:
        odd = column.first_value(is_no_date())
        column.remark(f"{odd}, which is not a date, so the column is text, and sorts and compares as text.")
        return None
    orders = frozenset(order for order, number in zip(_ORDERS, readable, strict=True) if number == total)
    if not orders:
        first, second = column.first_value(f"{dmy} IS NULL"), column.first_value(f"{mdy} IS NULL")
        column.remark(f"{first}, but {second}; write day and month in one order.", blocking=True)
        return None
    return Dates(column, orders, order_matters=differing > 0, dotted=dotted == numeric)


def _is_year_first(column: TextColumn) -> bool:
    """Whether dates such as 24-03-15 start with one or two recent years, and end with many numbers far apart."""
    if not all(re.fullmatch(_SHORT, value) for value in column.sample):
        return False
    first, last = (f"TRY_CAST(regexp_extract(v, {literal(_SHORT)}, {group}) AS INTEGER)" for group in (1, 2))
    total, read, least, greatest, lasts, spread = column.measure(
        "count(*)",
        f"count({_day('ymd')})",
        f"min({first})",
        f"max({first})",
        f"count(DISTINCT {last})",
        f"max({last}) - min({last})",
    )
    # A payment on the same day of each month or year also starts with one number, and its years follow one another.
    is_recent = -6 < least - date.today().year % 100 <= 0 and greatest - least <= 1
    return read == total and is_recent and lasts > 2 and spread > 1.5 * lasts


def choose_order(dates: Dates, setting: str | None, shown: set[str]) -> str | None:
    """`shown` holds the orders that other columns prove."""
    if len(dates.orders) == 1 or not dates.order_matters:
        return min(dates.orders)
    if setting or len(shown) == 1:
        return setting or min(shown)
    column = dates.column
    example = column.first_value(f"{_day('dmy')} <> {_day('mdy')}")
    if dates.dotted:
        text = f"{example}, read with the day first as dates with dots usually are"
        column.remark(f"{text}; the setting date_order overrides that.", is_note=not shown)
        return "dmy"
    column.remark(
        f"{example}, and no date shows whether the day or the month comes first; "
        "set date_order (PLANLOOP_DATE_ORDER) to dmy or mdy.",
        blocking=True,
    )
    return None


def serial_date_sql(column: TextColumn) -> str | None:
    """For a spreadsheet's count of days, from 1982 to 2064, in a column that is named as a date or holds some."""
    either = f"{_SERIAL}|[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}"
    if not all(re.fullmatch(either, value) for value in column.sample):
        return None
    sql = "coalesce(DATE '1899-12-30' + TRY_CAST(v AS INTEGER), TRY_CAST(v::VARCHAR AS DATE))"
    if not (example := column.first_value("strlen(v) = 5")) or column.first_value(
        f"NOT {matches(either)} OR {sql} IS NULL"
    ):
        return None
    is_dated = _DATE_NAME.search(column.name) or column.first_value("strlen(v) > 5")
    if is_dated:
        column.remarks.clear()
    text = f"{example}, read as a spreadsheet's number for a date."
    column.remark(text, is_note=True, recast=None if is_dated else sql)
    return sql if is_dated else None


def offer_compact_dates(column: TextColumn) -> None:
    """20240301 stays a number, since it may be one, and is a date for a query that uses it as one."""
    if all(re.fullmatch(_COMPACT, value) for value in column.sample):
        moment = "try_strptime(v::VARCHAR, ['%Y%m%d', '%Y%m%d%H%M%S'])"
        total, read, timed = column.measure("count(*)", f"count({moment})", "count_if(strlen(v) > 8)")
        if read == total:
            example = column.first_value("true")
            column.remark(f"{example}, read as year, month and day.", recast=moment + "::DATE" * (not timed))


def _time_part(group: int) -> str:
    return f"regexp_extract(v, {literal(_TIME + '$')}, {group})"


def _time_of_day() -> str:
    """SQL for the time in `v` as an interval, or NULL if no clock shows such a time."""
    seconds = f"epoch(TRY_CAST(coalesce(nullif({_time_part(1)}, ''), '0:00') AS TIME))"
    half = f"CASE lower({_time_part(2)}) WHEN 'am' THEN 0 WHEN 'pm' THEN 43200 END"
    return f"to_microseconds((coalesce({seconds} % 43200 + {half}, {seconds}) * 1e6)::BIGINT)"


def date_sql(dates: Dates, order: str, own_clock: bool) -> str:
    """SQL that turns `v` into a date, or into a timestamp where some value has a time of day."""
    column = dates.column
    moment = "v::TIMESTAMP" if dates.iso else f"({_in_its_century(column, _day(order))} + {_time_of_day()})"
    if not dates.iso and has_offsets(column):
        if own_clock:
            column.remark("times are as their own clock shows them, without their offset from UTC.", is_note=True)
            return moment
        column.remark("times with an offset are converted to UTC.", is_note=True)
        return f"({moment} + {to_utc()})"
    is_timed = any(re.search("[1-9]", value[10:]) for value in column.sample if dates.iso)
    return (
        moment if is_timed or column.measure(f"count_if({moment}::TIME <> TIME '0:00')") != [0] else f"{moment}::DATE"
    )


def _in_its_century(column: TextColumn, day: str) -> str:
    """DuckDB puts a year of two digits in 1969 to 2068. Those still to come may belong a century earlier."""
    now, is_short = (
        date.today().year,
        f"NOT regexp_matches(regexp_replace(v, {literal(_TIME + '$')}, ''), '[0-9]{{4}}')",
    )
    query = f"SELECT DISTINCT year({day}) AS y FROM {column.cells} WHERE {is_short} AND y > {now} ORDER BY y"
    if not (years := [year for (year,) in column.database.execute(query).fetchall()]):
        return day
    # The widest gap between this year and 1969 parts the future from the past.
    last = max(itertools.pairwise([now, *years, 2069]), key=lambda gap: gap[1] - gap[0])[0]
    last = now if _BIRTH_NAME.search(column.name) else 2068 if _FUTURE_NAME.search(column.name) else last
    if years[-1] > min(last, now + 10):
        example = column.first_value(f"{is_short} AND year({day}) = {years[-1]}")
        column.remark(f"{example}; a year of two digits is read as one from {last - 99} to {last}.")
    return (
        f"({day} - to_years(CASE WHEN {is_short} AND year({day}) > {last} THEN 100 ELSE 0 END))"
        if years[-1] > last
        else day
    )
