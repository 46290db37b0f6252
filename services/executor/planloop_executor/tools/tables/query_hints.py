"""What code can tell the model about a question before it writes a query."""

import re
from collections.abc import Collection, Iterator

from planloop_executor.support.questions import Question
from planloop_executor.tools.tables.query_context import Mentions
from planloop_executor.tools.tables.query_links import singular
from planloop_executor.tools.tables.query_periods import time_hints
from planloop_executor.tools.tables.query_repairs import QUANTITY, RANKS
from planloop_executor.tools.tables.query_shapes import change_hints
from planloop_executor.tools.tables.query_view import ROW_NUMBER, View
from planloop_workspace.tables.model import Column
from planloop_workspace.tables.quoting import literal, spelled

MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
MONEY = r"revenues?|sales|spen[dt]\w*|value|worth|income|earn\w*|turnover|takings|money|costs?|paid|billed|expenses?"
_PRICE = re.compile(r"(?!.*total).*(?:price|preis|precio|prix|prezzo|preço|unit.?cost).*", re.I)
_TOTAL = re.compile(r"total|amount|revenue|umsatz|betrag|importe|montant", re.I)
_ADDS_UP = rf"{MONEY}|sold|sell\w*|profit|amount|units|quantity|hours|total"
_NOT_A_SUM = (
    r"single|individual|one|max\w*|min(?:imum)?|peak|record|ever|transactions?|orders?|rows?|average|mean|median"
    r"|number of|per|price|margin|rate|growth|increase|change"
)
_FEW_GROUPS = 30


def first_hints(question: Question, view: View, mentions: Mentions) -> list[str]:
    ranking = change_hints(question.english, view) or grouping_hints(question, view)
    if by := groups_asked(question, view):
        ranking = [f"GROUP BY {spelled(by)}."]
    ranking = [*ranking, *total_limit_hints(question, view), *neighbour_hints(question, view, mentions)]
    return [*ranking, *amount_hints(question, view), *_sign_hints(question, view), *time_hints(question, view)]


def groups_asked(question: Question, view: View) -> str | None:
    """The column in a question such as "the median price by size"."""
    asked = question.says(r"(?:average|mean|median|total|sum) (?:\w+ ){1,2}(?:by|for each) (?:number of )?(\w+)")
    names = (column.name for column in view.columns if asked and column.name.lower() == asked[1].lower())
    return None if question.says(RANKS) else next(names, None)


def likely_groups(question: Question, view: View, mentioned: Collection[str]) -> tuple[str, str] | None:
    """What a question counts "for each" of, and the one column of categories that is left to stand for it."""
    kinds = [column.name for column in view.columns if column.kind == "text" and 1 < column.distinct <= _FEW_GROUPS]
    left = [name for name in kinds if name not in mentioned]
    each = question.says(r"(?:for each|per) (\w+)")
    return (each[1], spelled(left[0])) if each and mentioned and len(left) == 1 else None


def total_limit_hints(question: Question, view: View) -> Iterator[str]:
    """For a limit on the total of each thing, where other rows refer to those things."""
    limit = question.says(r"(?:(?:more|less) than|over|under|at least|at most) \W?\d.* (?:in total|in all|altogether)")
    things = question.says(r"(?:how many|which)(?: of)?(?: the| our| my)? (\w+)")
    if not limit or not things:
        return
    for link in view.links:
        keys = [c.name for c in view.columns_of(link.one) if c.distinct == view.tables[link.one].row_count]
        if keys and singular(link.one) == singular(things[1].lower()):
            yield f"The limit is on a total, so use FROM {link.many} GROUP BY {spelled(keys[0])} HAVING."
            return


def neighbour_hints(question: Question, view: View, mentions: Mentions) -> Iterator[str]:
    """For the one row that stands before or after a row that the question names."""
    side = question.says(r"(before|above|previous|preced\w+|prior)|after|below|next|follow(?:s|ed)")
    named = [(name, value) for name, values in mentions.items() for value in values]
    is_one = not question.says(rf"how (?:many|much)|number of|total|all|are|were|first|last|{RANKS}|\d+")
    if side and is_one and len(named) == 1 and view.column_named(ROW_NUMBER):
        ((name, value),) = named
        place = f"SELECT {ROW_NUMBER} FROM t WHERE {spelled(name)} = {literal(value)}"
        yield f"Use {ROW_NUMBER} = ({place}) {'-' if side[1] else '+'} 1."


def is_flag(column: Column) -> bool:
    values = {str(value).lower() for value in column.values}
    return column.distinct == 2 and values in ({"yes", "no"}, {"y", "n"}, {"true", "false"}, {"0", "1"})


def quantity_and_price(view: View) -> tuple[str | None, str | None]:
    numbers = [column.name for column in view.columns if column.kind == "number"]
    return next(filter(QUANTITY.fullmatch, numbers), None), next(filter(_PRICE.fullmatch, numbers), None)


def amount_hints(question: Question, view: View) -> Iterator[str]:
    quantity, price = quantity_and_price(view)
    has_total = any(column.kind == "number" and _TOTAL.search(column.name) for column in view.columns)
    word = None if question.says("units|how many|combine|merge") else question.says(MONEY)
    if quantity and price and not has_total and word:
        yield f"For {word[0].lower()}, use {spelled(quantity)} * {spelled(price)}."


def _sign_hints(question: Question, view: View) -> Iterator[str]:
    """In a bank's statement, most amounts are below zero."""
    for column in (column for column in view.columns if column.kind == "number" and _TOTAL.search(column.name)):
        below = [value for value in column.values if isinstance(value, int | float) and value < 0]
        if 2 * len(below) > len(column.values) and question.says(r"spen[dt]\w*|expens\w+|costs?|pay|paid|outgoings"):
            name = spelled(column.name)
            yield f"Spending is negative, so use -{name}, where {name} < 0."


def asks_for_low(question: Question) -> bool:
    return bool(question.says(r"(?:less|(?<!at )least|(?:low|few|cheap|small)e(?:r|st))\b(?! than \W?\d)"))


def grouping_hints(question: Question, view: View) -> Iterator[str]:
    """For a question that ranks, by an amount that adds up, things that each have several rows."""
    if not question.says(_ADDS_UP) or question.says(_NOT_A_SUM) or not question.says(RANKS):
        return
    for column in view.columns:
        word = re.escape(re.split(r"[\W_]+", column.name)[0])
        is_asked = word and question.says(rf"(?:which|what|top|best|the)\s+(?:[\w-]+\s+)?{word}s?")
        is_repeated = 2 * column.distinct <= view.tables[view.home(column)].row_count + 2
        if is_asked and column.kind == "text" and is_repeated and not is_flag(column):
            yield f"Each {spelled(column.name)} has several rows, so GROUP BY it and use SUM."
            return
