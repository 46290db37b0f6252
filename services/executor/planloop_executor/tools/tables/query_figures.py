"""Holds a query to the figure that is asked for: a sum and not a count, a span of time, or a share of its whole."""

import re
from collections.abc import Iterator
from contextlib import suppress

from planloop_contracts.base import PlanloopError
from planloop_contracts.words import plain_words
from planloop_executor.support.questions import Question
from planloop_executor.tools.tables.query_context import Mentions
from planloop_executor.tools.tables.query_grain import counted
from planloop_executor.tools.tables.query_hints import MONEY, quantity_and_price
from planloop_executor.tools.tables.query_links import singular
from planloop_executor.tools.tables.query_repairs import outline
from planloop_executor.tools.tables.query_view import NAME, STRING, View, uses
from planloop_workspace.tables.quoting import literal, spelled

_COUNT = re.compile(r"\bCOUNT\([^()]*\)", re.I)
_ASKS_FOR_COUNT = r"many|number|count\w*|often|times|most|least|fewest|percent\w*|share|fraction|proportion|average"
_SPANS = (
    re.compile(rf"\bdate_?(?:diff|sub)\({STRING},\s*(?P<start>{NAME}),\s*(?P<end>{NAME})\)", re.I),
    re.compile(rf"(?<![.:])(?P<end>{NAME})\s*-\s*(?P<start>{NAME})(?![\w.:(])"),
)
_HAS_DIRECTION = r"late\w*|overdue|earl\w+|delay\w*|behind|ahead|before|after|past|minus|subtract\w*"
_VERB = r"(?<!that )(?<!which )(?<!who )(?:is|are|was|were|ha[sd]|have|did|do|does|got|gets?)"


def counts_rows(sql: str) -> bool:
    return bool(re.search(r"\bCOUNT\(", sql, re.I)) and not re.search(r"\bSUM\(|\bDISTINCT\b", sql, re.I)


async def with_figure_as_asked(sql: str, question: Question, view: View, mentions: Mentions) -> str:
    is_plain_count = counts_rows(sql) and not re.search(r"\bHAVING\b", sql, re.I)
    if is_plain_count and (column := _named_figure(sql, question, view) or _units(question, view, mentions)):
        sql = _COUNT.sub(lambda _: f"SUM({spelled(column)})", sql)
    sql = _with_groups_counted(sql, question)
    return sql if question.says(_HAS_DIRECTION) else await _with_spans_forward(sql, view)


def _units(question: Question, view: View, mentions: Mentions) -> str | None:
    """Asked how many lamps were sold, a model counts rows, though one row can stand for several."""
    first = question.says(r"(?:how many|number of|the most) (\w+)")
    things = {singular(value.lower()) for values in mentions.values() for value in values} | {"unit", "copy", "item"}
    is_of_things = first and singular(first[1].lower()) in things
    is_of_rows = counted(question) & {"order", "sale", "row", "transaction"}
    return quantity_and_price(view)[0] if is_of_things and not is_of_rows else None


def _named_figure(sql: str, question: Question, view: View) -> str | None:
    """The column in "how many nights" or "what did it cost". One in the singular, such as year, only labels rows."""
    things = question.says(r"how many (\w+)")
    nouns = {things[1].lower()} if things else set()
    if things and things.start() == 0 and question.text != question.english:
        nouns |= set(plain_words(question.text)[1:3])
    if not question.says(_ASKS_FOR_COUNT) and (money := question.says(MONEY)):
        nouns = {money[0].lower()}
    needed = re.sub(r"\bAS \w+|\bORDER BY\b.*", "", _COUNT.sub("", sql), flags=re.I | re.S)
    for column in (column for column in view.columns if column.kind == "number"):
        name = " ".join(plain_words(column.name))
        if name in nouns and name not in view.tables and not uses(needed, column.name):
            return column.name
    return None


def _with_groups_counted(sql: str, question: Question) -> str:
    """Asked how many clients pass a limit, a model gives a row for each that does."""
    masked = outline(sql)
    if not question.says("how many") or question.says("each|per|every|by|which|who|list|and how many"):
        return sql
    is_grouped = re.fullmatch(r"\s*SELECT\s.+\sGROUP BY\s.+\sHAVING\s(?!.*\bLIMIT\b).+", masked, re.I | re.S)
    return f"SELECT COUNT(*) FROM ({sql})" if is_grouped and not re.search(r"\bSUM_.*\bFROM\b", masked, re.I) else sql


async def _with_spans_forward(sql: str, view: View) -> str:
    """The time between two columns starts at the one that is never the later."""
    dates = {spelled(column.name).lower() for column in view.columns if column.kind == "date"}
    tables = view.named_in(sql)
    if not tables or re.search(r"(?:[(,<>=*]|\bSELECT)\s*-", sql, re.I):
        return sql
    for span in [span for pattern in _SPANS for span in pattern.finditer(sql)]:
        start, end = span["start"], span["end"]
        if {start.lower(), end.lower()} <= dates and await _is_backwards(view, tables[0], start, end):
            first, second = sorted([span.span("start"), span.span("end")])
            between = sql[first[1] : second[0]]
            sql = f"{sql[: first[0]]}{sql[slice(*second)]}{between}{sql[slice(*first)]}{sql[second[1] :]}"
    return sql


async def _is_backwards(view: View, table: str, start: str, end: str) -> bool:
    with suppress(PlanloopError):
        query = f"SELECT bool_and({start} >= {end}) AND bool_or({start} > {end}) FROM {table}"
        return str((await view.query(query, quiet=True)).rows[0][0]).lower() == "true"
    return False


def wrong_whole(sql: str, question: Question, mentions: Mentions) -> Iterator[str]:
    """In "what share of the trips to Leeds were late", the whole is the trips to Leeds."""
    asked = question.says(r"(?:percent\w*|share|fraction|proportion) of (?:(?:the|all|our|my) )*(.+)")
    if not asked or not re.search(r"\bAND\b", sql, re.I):
        return
    participles = [re.escape(value) for values in mentions.values() for value in values if value.endswith("ed")]
    subject = re.match(rf"(.+?) (?:{'|'.join([_VERB, *participles])})\b", asked[1], re.I)
    if not subject or re.search(r"\b(?:and|or)\b", subject[1], re.I):
        return
    for name, values in mentions.items():
        named = [value for value in values if re.search(rf"\b{re.escape(value)}\b", subject[1], re.I)]
        if len(named) == 1 and uses(sql, name) and not uses(_divisor(sql), name):
            yield f"The whole is only the rows with {spelled(name)} = {literal(named[0])}, so put that in WHERE."


def _divisor(sql: str) -> str:
    """The part of a query that decides which rows its whole has."""
    if inner := re.search(r"/\s*\(\s*(SELECT\b(?:[^()]|\([^()]*\))*)\)", sql, re.I):
        return inner[1]
    start = re.search("/", sql) or re.search(r"\bFROM\b", outline(sql), re.I)
    return sql[start.end() :] if start else sql
