"""Holds a query to the table whose rows it is about. A join repeats a salary for each of that person's timesheets."""

import re
from collections.abc import Iterator

from planloop_executor.support.questions import Question
from planloop_executor.tools.tables.query_links import singular
from planloop_executor.tools.tables.query_view import NAME, STRING, View, uses
from planloop_workspace.tables.quoting import spelled

_PEOPLE = ("people", "person", "staff")
_UNEQUAL = re.compile(rf"({NAME})\s*(<>|!=|NOT ILIKE)\s*({STRING})", re.I)
_LOOKUP = re.compile(
    rf"(?<![.\w])(?!NOT\b)(?P<outer>{NAME})(?:\s*=|\s+IN)\s*\(\s*SELECT\s+(?P<inner>{NAME})\s+FROM\s+(?P<table>\w+)"
    rf"\s+WHERE\s+(?P<condition>(?:(?!\s(?:GROUP|ORDER|LIMIT)\b)(?:{STRING}|\([^()]*\)|[^()']))+)\)",
    re.I,
)
_HAS_NONE = r"(?:no|without|never \w+|(?:do|does|did|ha[sv]e?|had) ?n.t \w+) (?:\w+ ){0,2}"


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
            return _reading(sql, read, name)
    return sql


def with_none_of(sql: str, view: View, question: Question) -> str:
    """An order with no lamp is one that no lamp's row refers to. A model keeps the orders' other rows instead."""
    read, unequal = _only_table(sql, view), _UNEQUAL.search(sql)
    if not read or not unequal or not question.says(_HAS_NONE + re.escape(unequal[3].strip("'%")) + r"\w*"):
        return sql
    name, sign, value = unequal.groups()
    listed = question.says(r"(?:which|what|list|find|show)(?: of| all| the| our| my)* (\w+)")
    asked_for = counted(question) | {singular(listed[1].lower()) if listed else ""}
    start, end = sql[: unequal.start()], sql[unequal.end() :]
    for link in (link for link in view.links if link.many == read and len(link.keys) == 1):
        above = {column.name for table in view.routes(link.one) for column in view.columns_of(table)}
        below = [column.name for column in view.columns if column.name not in above]
        is_only_filter = any(uses(name, each) for each in below) and not any(uses(start + end, each) for each in below)
        if singular(link.one) in asked_for and singular(read) not in asked_for and is_only_filter:
            column, key = map(spelled, link.keys[0])
            having = f"{name} {'ILIKE' if 'LIKE' in sign.upper() else '='} {value} AND {column} IS NOT NULL"
            return f"{_reading(start, read, link.one)}{key} NOT IN (SELECT {column} FROM {read} WHERE {having}){end}"
    return sql


def without_invented_keys(sql: str, view: View) -> str:
    """A model makes up a key to reach a table whose columns the one that it reads has already."""
    for lookup in reversed(list(_LOOKUP.finditer(sql))):
        start, end = sql[: lookup.start()], sql[lookup.end() :]
        is_above = any(lookup["table"] in view.routes(read).keys() - {read} for read in view.named_in(start))
        if is_above and not all(view.column_named(lookup[key].strip('"')) for key in ("outer", "inner")):
            condition = f"({lookup['condition']})" if re.search(r"\bOR\b", lookup[0], re.I) else lookup["condition"]
            sql = f"{start}{condition}{end}"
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
    words = question.says(r"(?:how many|number of|the most|count)(?: of)?(?: the| our| my| these)? (\w+)(?: (\w+))?")
    return {singular(word.lower()) for word in words.groups() if word} if words else set()


def _reading(sql: str, old: str, new: str) -> str:
    return re.sub(rf'\bFROM\s+"?{old}\b"?', f"FROM {new}", sql, flags=re.I)


def _only_table(sql: str, view: View) -> str | None:
    named = view.named_in(sql)
    return named[0] if len(named) == 1 and len(re.findall(r"\bSELECT\b", sql, re.I)) == 1 else None


def _measured(sql: str) -> list[str]:
    return [name.strip('"') for name in re.findall(rf"\b(?:SUM|AVG|MEDIAN)\(({NAME})\)", sql, re.I)]
