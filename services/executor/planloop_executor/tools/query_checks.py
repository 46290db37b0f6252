"""Holds a model's query to its question and to the tables' real names and values."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from planloop_executor.tools.query_context import Mentions, spelled
from planloop_workspace.tables.model import Column, Table
from planloop_workspace.tables.quoting import literal

_STRING = r"'(?:[^']|'')*'"
_QUOTED = re.compile(rf"""({_STRING}|"(?:[^"]|"")*")""")
_FILTER = re.compile(rf"(?:=|<>|\bI?LIKE|\bIN\s*\((?:\s*{_STRING}\s*,)*)\s*(?=({_STRING}))", re.I)
_RANKED = re.compile(
    r"\s*SELECT\s(?P<columns>.+?)\sFROM\s.+\sORDER BY\s+(?P<key>[^,]+?)"
    r"(?:\s+(?:ASC|DESC))?\s+LIMIT\s+(?P<limit>\d+)\s*",
    re.I | re.S,
)
_RANKS = re.compile(r"\b(?:most|least|fewest|highest|lowest|largest|biggest|smallest|greatest|best|worst|top)\b", re.I)
_HIGH = re.compile(r"\b(?:(?<!at )most|highest|largest|biggest)\b", re.I)
_TURNS_ROUND = re.compile(r"\b(?:drop|f[ae]ll|decreas|declin|down|los[st]|rank|afford|ago|by how)", re.I)
_AMOUNT = re.compile(
    r"\b(?:revenue|sales|sold|sell|spen[dt]|expense|income|earn|profit|turnover|amount|units|quantity|hours|total)",
    re.I,
)
_NOT_A_SUM = re.compile(
    r"\b(?:single|individual|one|max\w*|min(?:imum)?|peak|record|ever|transactions?|orders?|rows?|average|mean|median"
    r"|number of|per|price|margin|rate|growth|increase|change)\b",
    re.I,
)


@dataclass(frozen=True)
class Ranking:
    """A query that ends in ORDER BY one key and LIMIT."""

    columns: str
    key: str
    limit: int
    rest: str
    """From the end of the columns to the word LIMIT."""


def ranking_of(sql: str) -> Ranking | None:
    masked = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), sql)
    while (flatter := re.sub(r"\([^()]*\)", lambda inner: "_" * len(inner[0]), masked)) != masked:
        masked = flatter
    if not (parts := _RANKED.fullmatch(masked)) or re.search(r"\b(?:UNION|DISTINCT|OFFSET)\b", masked, re.I):
        return None
    columns, key = (sql[slice(*parts.span(name))].strip() for name in ("columns", "key"))
    return Ranking(columns, key, int(parts["limit"]), sql[parts.end("columns") : parts.start("limit")])


def query_in(reply: str, tables: Mapping[str, Table], mentions: Mentions) -> str:
    """The reply's query, with names and values spelled as the tables spell them."""
    found = re.search(rf"\b(?:SELECT|WITH\s+\w+\s+AS)\b(?:{_STRING}|[^;`]|`(?!``))*", reply, re.I)
    sql = (found[0] if found else reply).strip().replace("`", '"').replace("'%m %Y'", "'%B %Y'")
    columns = _columns(tables)
    values = [*(v for held in mentions.values() for v in held), *(v for column in columns for v in column.values)]
    spellings: dict[str, set[str]] = {}
    for value in (literal(value) for value in values if isinstance(value, str)):
        spellings.setdefault(value.lower(), set()).add(value)
    pieces = _QUOTED.split(sql)
    pieces[1::2] = [min(known) if len(known := spellings.get(p.lower(), set())) == 1 else p for p in pieces[1::2]]
    plain = {column.name.lower() for column in columns if spelled(column.name) == column.name}
    for column in sorted(columns, key=lambda column: -len(column.name)):
        words = re.findall(r"[^\W_]+", column.name)
        if len(words) > 1 and "_".join(words).lower() not in plain:
            loose = re.compile(rf'(?<![\w"])(?<!AS ){"[ _]".join(words)}(?![\w"(])', re.I)
            pieces[::2] = [spelled(column.name).join(loose.split(piece)) for piece in pieces[::2]]
    return "".join(pieces)


def with_name(sql: str, question: str, tables: Mapping[str, Table]) -> str:
    """Asked for the top row, a model may select only the figure that it ranks by. This adds the row's name."""
    ranking = ranking_of(sql)
    if (
        not ranking
        or ranking.columns != ranking.key
        or len(tables) > 1
        or re.search(r"\bGROUP BY\b|\bJOIN\b", sql, re.I)
    ):
        return sql
    (table,) = tables.values()
    texts = [column for column in table.columns if column.kind == "text" and spelled(column.name) != ranking.key]
    names = [column for column in texts if is_grounded(column.name, question) or column.distinct == table.row_count]
    if not names or not any(ranking.key in (column.name, spelled(column.name)) for column in table.columns):
        return sql
    name = max(names, key=lambda column: column.distinct)
    return f"SELECT {spelled(name.name)}, {ranking.columns}{ranking.rest}{ranking.limit}"


def filter_values(sql: str) -> list[str]:
    """The words that it filters on."""
    values = (match[1][1:-1].replace("''", "'").strip("%") for match in _FILTER.finditer(sql))
    return [value for value in values if re.search(r"[^\W\d_]", value)]


def is_grounded(value: str, question: str) -> bool:
    return any(word[:4] in question.lower() for word in re.findall(r"[^\W_]+", value.lower()))


def doubts(sql: str, question: str, tables: Mapping[str, Table], mentions: Mentions) -> Iterator[str]:
    """Signs that it answers another question, each worded as a hint for the next try."""
    columns = _columns(tables)
    for value in filter_values(sql):
        homes = [column for column in columns if value in column.values]
        is_flag = value == "both" or any(
            is_grounded(column.name, question) and column.distinct <= 3 for column in homes
        )
        if not is_grounded(value, question) and not is_flag and len(value) > 3:
            yield f"The question does not mention {literal(value)}, so do not filter on it."
    names = " ".join([*tables, *(column.name for column in columns), *(f for t in tables.values() for f in t.files)])
    for name, values in mentions.items():
        unused = [v for v in values if v.lower() not in f"{sql} {names}".lower() and len(v) > 1]
        if unused and not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.I):
            yield f"The question is about {spelled(name)} {literal(unused[0])}, so filter on it."
    ranking = ranking_of(sql)
    if ranking and not _TURNS_ROUND.search(question) and asks_for_low(question) != bool(_HIGH.search(question)):
        is_descending = bool(re.search(r"\bDESC\s+LIMIT\s+$", ranking.rest, re.I))
        if is_descending == asks_for_low(question):
            yield f"Order by the figure {'ASC' if is_descending else 'DESC'}."
    # The best row is not the best group, though a model often takes it for that.
    ranks_rows = re.search(r"\bORDER BY\b.*\bLIMIT\b|\b(?:MAX|MIN)\(", sql, re.I | re.S)
    if ranks_rows and not re.search(r"\b(?:SUM|AVG|COUNT)\(", sql, re.I):
        yield from grouping_hints(question, tables)


def asks_for_low(question: str) -> bool:
    return bool(
        re.search(
            r"\b(?:less|(?<!at )least|lowe(?:r|st)|fewe(?:r|st)|cheape(?:r|st)|smalle(?:r|st))\b(?! than \W?\d)",
            question,
            re.I,
        )
    )


def grouping_hints(question: str, tables: Mapping[str, Table]) -> Iterator[str]:
    """For a question that ranks, by an amount that adds up, things that each have several rows."""
    if not _AMOUNT.search(question) or _NOT_A_SUM.search(question):
        return
    for table in tables.values():
        for column in table.columns:
            word = re.escape(re.split(r"[\W_]+", column.name)[0])
            is_asked = re.search(rf"\b(?:which|what|top|best|the)\s+(?:[\w-]+\s+)?{word}s?\b", question, re.I)
            if is_asked and _RANKS.search(question) and column.kind == "text" and column.distinct < table.row_count:
                yield f"Each {spelled(column.name)} has several rows, so GROUP BY it and use SUM."
                return


def _columns(tables: Mapping[str, Table]) -> list[Column]:
    return [column for table in tables.values() for column in table.columns]
