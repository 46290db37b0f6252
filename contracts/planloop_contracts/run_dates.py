"""What `{{run:date}}`, `{{run:last_month_start}}` and the like stand for."""

from collections.abc import Callable
from datetime import date, datetime, timedelta

from planloop_contracts.base import PlanloopError
from planloop_contracts.references import RUN, parse

_DAY = timedelta(days=1)
_PERIODS: dict[str, tuple[Callable[[date], date], int, Callable[[date], str]]] = {
    "week": (lambda day: day - day.weekday() * _DAY, 7, lambda day: f"{day:%G-W%V}"),
    "month": (lambda day: day.replace(day=1), 31, lambda day: f"{day:%Y-%m}"),
    "quarter": (
        lambda day: date(day.year, day.month - (day.month - 1) % 3, 1),
        92,
        lambda day: f"{day.year}-Q{(day.month + 2) // 3}",
    ),
    "year": (lambda day: date(day.year, 1, 1), 366, lambda day: str(day.year)),
}
"""For each kind: the first day of the period that holds a day, the most days that one has, and its name."""


def run_dates(moment: datetime) -> dict[str, str]:
    """By the root of each reference. They follow the moment's own clock, whatever its time zone."""
    today = moment.date()
    values = {"date": str(today), "yesterday": str(today - _DAY), "time": f"{moment:%H%M%S}"}
    for kind, (first_day, most_days, name_of) in _PERIODS.items():
        current = first_day(today)
        for name, start in ((kind, current), (f"last_{kind}", first_day(current - _DAY))):
            end = first_day(start + most_days * _DAY) - _DAY
            values |= {name: name_of(start), f"{name}_start": str(start), f"{name}_end": str(end)}
    return {RUN + name: value for name, value in values.items()}


RUN_DATES = tuple(run_dates(datetime(2000, 1, 1)))


def with_run_dates(template: str, moment: datetime) -> str:
    """For a text outside a plan, which may hold no other reference."""
    values, parts = run_dates(moment), parse(template)
    for part in parts:
        if not isinstance(part, str) and (part.root not in values or part.fields):
            raise PlanloopError("bad_reference", f"{part} is not one of a run's dates, such as {{{{run:month}}}}")
    return "".join(part if isinstance(part, str) else values[part.root] for part in parts)
