"""Lengths of time and times of day, which are written alike."""

import re

from planloop_workspace.tables.values.column import TextColumn, count

_CLOCK = r"-?[0-9]{1,6}:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,6})?)?"
_NO_TIME_OF_DAY = r"(?:-|(?:2[5-9]|[3-9][0-9]|[1-9][0-9]{2,}):).*"
_NAMES_HOURS = re.compile(r"(?i)(?<![a-z])(hours|hrs|overtime|stunden|heures|horas)(?![a-z])")
_NAMES_A_LENGTH = re.compile(r"(?i)(?<![a-z])(duration|elapsed|length|pace|lap|min|mins|minutes|mm:ss|dauer)(?![a-z])")
_NAMES_A_PAIR = re.compile(r"(?i)score|result|ratio|odds|verse")


def duration_sql(column: TextColumn) -> str | None:
    """SQL that turns `v` into a duration or a time of day, or None if the column is to stay text."""
    if (
        _NAMES_A_PAIR.search(column.name)
        and "duration" not in column.stored
        and all(v.count(":") == 1 for v in column.sample)
    ):
        return None
    if not all(re.fullmatch(_CLOCK, value) for value in column.sample):
        return None
    total, clocks, long, with_seconds = column.measure("count(*)", *map(count, (_CLOCK, _NO_TIME_OF_DAY, ".*:.*:.*")))
    if clocks < total:
        return None
    # Without seconds, 3:45 in a column of lengths may be minutes and seconds.
    is_length = bool(_NAMES_A_LENGTH.search(column.name))
    is_implied = (long or is_length) if with_seconds == total else (long and not is_length)
    if "duration" in column.stored or _NAMES_HOURS.search(column.name) or is_implied:
        column.remark("read as text for this query.", recast="v::VARCHAR")
        return "v::INTERVAL"
    unit = "hours and minutes" if with_seconds < total else "hours, minutes and seconds"
    column.remark(f"read as a duration in {unit} for this query.", recast="v::VARCHAR::INTERVAL")
    if "clock" in column.stored and not long:
        column.remark("read as text for this query.", recast="v::VARCHAR")
        return "v::TIME"
    if column.measure("count(DISTINCT strpos(v, ':'))") != [1]:
        column.remark("it is text, so 9:00 sorts after 10:00; cast it to INTERVAL to sort or compare by time.")
    return None
