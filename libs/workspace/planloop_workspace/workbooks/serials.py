"""Dates, times and durations as a workbook holds them: numbers of days."""

from datetime import date, datetime, time, timedelta

_DAY = timedelta(days=1)


def serial(value: datetime | date | time | timedelta, from_1904: bool) -> float | None:
    """None for a day before the workbook's first. A time zone is left out, since cells have none."""
    if isinstance(value, timedelta):
        return value / _DAY
    if isinstance(value, time):
        return (datetime.combine(date.min, value, None) - datetime.min) / _DAY
    moment = value.replace(tzinfo=None) if isinstance(value, datetime) else datetime.combine(value, time())
    if moment.year < (1904 if from_1904 else 1900):
        return None
    if from_1904:
        return (moment - datetime(1904, 1, 1)) / _DAY
    # Excel counts a 29 February 1900.
    return (moment - datetime(1899, 12, 31 if moment < datetime(1900, 3, 1) else 30)) / _DAY
