"""Hints and doubts about the hours, days and longer periods that a question groups or picks its rows by."""

import re
from collections.abc import Iterator
from datetime import date

from planloop_executor.support.questions import Question
from planloop_executor.tools.tables.query_repairs import PLAIN_GROUPS, outline
from planloop_executor.tools.tables.query_view import View, uses
from planloop_workspace.tables.model import FILE_COLUMN
from planloop_workspace.tables.quoting import spelled

_PERIOD_DAYS = {"week": 7, "month": 30, "quarter": 91, "year": 365}
_QUARTERS = ("first", "second", "third", "(?:fourth|last)")
_TAKES_A_PERIOD = re.compile(
    r"\b(?:strftime|date_?(?:trunc|part)|time_bucket|extract|substr\w*|left|\w*(?:week|month|quarter|year)\w*)\(", re.I
)


def time_hints(question: Question, view: View) -> Iterator[str]:
    dates = [column for column in view.columns if column.kind == "date"]
    if not dates:
        return
    name = spelled(max(dates, key=lambda column: question.mentions(column.name)).name)
    for number, ordinal in enumerate(_QUARTERS, 1):
        if quarter := question.says(f"Q{number}|{ordinal} quarter"):
            yield f"The {quarter[0]} is quarter({name}) = {number}."
    if question.says("weekends?"):
        # A model takes isodow(day) for a test of its own, and leaves the comparison out.
        yield f"A weekend is date_part('isodow', {name}) >= 6."
    elif question.says("day of the week|weekday|(?:mon|tues|wednes|thurs|fri|satur|sun)days?"):
        yield f"Use dayname({name})."
    if question.says(r"(?:which|what|per|each|by|busiest|peak) hour"):
        yield f"Use hour({name})."
    elif question.says(r"(?:which|what|per|each|by|busiest) (?:day|date)(?! of)|daily") and dates[0].type != "DATE":
        yield f"A day is {name}::DATE."


def missing_periods(sql: str, question: Question, view: View) -> Iterator[str]:
    """For figures month by month, or by week, quarter or year, where the dates are finer than that."""
    if _TAKES_A_PERIOD.search(sql) or uses(sql, FILE_COLUMN):
        return
    periods = "|".join(_PERIOD_DAYS)
    asked = question.says(rf"(?:by|for each|total (?:\w+ ){{0,2}}per) ({periods})(?![ -](?:end|\d))")
    dates = [column for column in view.columns if column.kind == "date" and column.distinct > 1]
    if not asked or not dates or any(asked[1].lower() in column.name.lower() for column in view.columns):
        return
    period, column = asked[1].lower(), max(dates, key=lambda column: question.mentions(column.name))
    first, last = (date.fromisoformat(str(end)[:10]) for end in (column.min, column.max))
    if column.distinct > (last - first).days // _PERIOD_DAYS[period] + 2:
        name = spelled(column.name)
        label = f"strftime({name}, '%Y-%m')" if period == "month" else f"date_trunc('{period}', {name})::DATE"
        yield f"Give a row for each {period}: select {label} AS {period}, and GROUP BY {period}."


def unasked_periods(sql: str, question: Question) -> Iterator[str]:
    """With a file for each month, a model splits each customer's total by month."""
    groups = re.search(PLAIN_GROUPS, outline(sql), re.I)
    keys = re.findall(r"\w+", groups[1]) if groups else []
    others = [key for key in keys if key.lower() not in ("day", "date", "month")]
    is_over_time = question.says(r"days?|daily|dates?|month\w*|time\w*|trend\w*|when")
    if others and others != keys and all(map(question.mentions, others)) and not is_over_time:
        yield f"GROUP BY {', '.join(others)} alone."
