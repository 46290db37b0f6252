"""Holds a query to the table whose rows it is about. A join repeats a salary for each of that person's timesheets."""

import re
from collections.abc import Iterator

from planloop_executor.tools.query_links import singular
from planloop_executor.tools.query_view import NAME, View, uses
from planloop_executor.tools.questions import Question
from planloop_workspace.tables.quoting import spelled

_PEOPLE = ("people", "person", "staff")


def at_its_grain(sql: str, view: View, question: Question) -> str:
    """Reads the table that is referred to, where neither the query nor the question needs the one that refers."""
    if not (read := _only_table(sql, view)) or question.mentions(singular(read)):
        return sql
    if not all(map(question.mentions, _measured(sql))):
        return sql
    used = {column.name for column in view.columns if uses(sql, column.name)}
    for name in sorted(view.routes(read).keys() - {read}, key=lambda name: (len(view.routes(name)), name)):
        has_all = used <= {column.name for table in view.routes(name) for column in view.columns_of(table)}
        counts_others = re.search(r"\bCOUNT\(", sql, re.I) and not counted(question) & {singular(name), *_PEOPLE}
        is_own = set(_measured(sql)) <= {column.name for column in view.columns_of(name)}
        if used and has_all and is_own and not counts_others:
            return re.sub(rf'\bFROM\s+"?{read}\b"?', f"FROM {name}", sql, flags=re.I)
    return sql


def repeated_figures(sql: str, view: View, question: Question) -> Iterator[str]:
    """For a figure of a table that is referred to, where the query needs the one that refers only as a filter."""
    if not (read := _only_table(sql, view)) or question.mentions(singular(read)):
        return
    figures = set(filter(question.mentions, _measured(sql))) - {column.name for column in view.columns_of(read)}
    for link in (link for link in view.links if link.many == read):
        if figures & {column.name for column in view.columns_of(link.one)}:
            column, key = map(spelled, link.keys[0])
            yield (
                f"{read} repeats the rows of {link.one}, so use "
                f"FROM {link.one} WHERE {key} IN (SELECT {column} FROM {read} WHERE ...)."
            )


def counted(question: Question) -> set[str]:
    """The words that may name what it counts."""
    words = question.says(r"(?:how many|number of|the most|count(?: the)?) (\w+)(?: (\w+))?")
    return {singular(word.lower()) for word in words.groups() if word} if words else set()


def _only_table(sql: str, view: View) -> str | None:
    named = view.named_in(sql)
    return named[0] if len(named) == 1 and len(re.findall(r"\bSELECT\b", sql, re.I)) == 1 else None


def _measured(sql: str) -> list[str]:
    return [name.strip('"') for name in re.findall(rf"\b(?:SUM|AVG|MEDIAN)\(({NAME})\)", sql, re.I)]
