"""Holds a model's query to its question. Each doubt is worded as a hint for the next try."""

import re
from collections.abc import Iterator

from planloop_contracts.words import plain_words
from planloop_executor.support.questions import Question
from planloop_executor.tools.tables.query_context import Mentions
from planloop_executor.tools.tables.query_figures import counts_rows, wrong_whole
from planloop_executor.tools.tables.query_grain import counted, repeated_figures
from planloop_executor.tools.tables.query_hints import (
    MONEY,
    MONTHS,
    amount_hints,
    asks_for_low,
    grouping_hints,
    groups_asked,
    is_flag,
    neighbour_hints,
    quantity_and_price,
    total_limit_hints,
)
from planloop_executor.tools.tables.query_links import singular
from planloop_executor.tools.tables.query_periods import missing_periods, unasked_periods
from planloop_executor.tools.tables.query_repairs import RANKS, outline, ranking_of
from planloop_executor.tools.tables.query_shapes import FOUND_IN
from planloop_executor.tools.tables.query_view import NAME, STRING, View, uses
from planloop_workspace.tables.model import FILE_COLUMN
from planloop_workspace.tables.quoting import literal, spelled

_FILTER = re.compile(rf"(?:=|<>|\bI?LIKE|\bIN\s*\((?:\s*{STRING}\s*,)*)\s*(?=({STRING}))", re.I)
_WHERE = re.compile(r"\bWHERE\s(.+?)(?=\s(?:GROUP BY|ORDER BY|LIMIT|HAVING)\b|$)", re.I | re.S)
_ASKS_WHICH = re.compile(r"(?:\w+ [:,] )?(?:which|who)\b(?!.*\b(?:how|percent|share|total|average))", re.I)
_ONLY_A_FIGURE = re.compile(r"SELECT (?:COUNT|SUM|AVG)_+(?: AS \w+)? FROM\b", re.I)
_FEW_VALUES = 12
_DENIES = (
    r"not|no|non|never|none|nothing|nobody|without|except|exclud\w+|missing|absent|only|\w+n.t|un\w+"
    r"|in(?:active|complete)|new|los[st]|stopped|left|yet|fail\w*|zero|lack\w*|skipp\w+|missed|dropped|removed|gone"
)
_HIGH = (
    r"(?<!at )most|highest|largest|biggest|worst (?:\w+ )?(?:delay|loss|debt|overrun|backlog|latency|outage|wait)\w*"
)
_TURNS_ROUND = r"(?:drop|f[ae]ll|decreas|declin|down|los[st]|rank|afford|ago|by how|position|place)\w*"
_TIME = (
    rf"{MONTHS}|\w*\d\w*|\w*days?|week\w*|months?|years?|quarter|half|spring|summer|autumn|winter|night|morning"
    r"|afternoon|evening|late\w*|earl\w+|recent\w*|last|first|before|after|since|until|overdue|expir\w+"
)
_LEAVES_OUT = (
    r"(?:not|no|non|except|exclud\w+|without|ignor\w+|leav\w+ out|other than|besides|apart from)\W+(?:\w+ ){0,2}"
)
_NOT_A_CONDITION = re.compile(r"\d+ (?:decimal|d\.?p|digit|place)|\dxx|Q\d|\d+(?:st|nd|rd|th)|\d[\d:/-]*[:/-]\d+", re.I)
_NEEDED = {
    r"average|mean": (r"\bAVG\(|\bMEAN\(|/|\w*(?:avg|average|mean)\w* ", "Use AVG."),
    r"median": (r"\bMEDIAN\(|QUANTILE|PERCENTILE", "Use MEDIAN()."),
    r"what (?:percent\w*|share|fraction|proportion)": (r"/|\bAVG\(", "Divide the part by the whole."),
    r"(?:many|of) (?:different|distinct|unique)": (r"\bDISTINCT\b|\bGROUP BY\b", "Use COUNT(DISTINCT ...)."),
}
_PLAIN_MEASURE = re.compile(
    rf"{MONEY}|(?:number|count|amount|size|time|length|duration|figure|volume|rate)s?|quantit(?:y|ies)|of|the|and|for"
    r"|in|per|by|daily|monthly|weekly|yearly|annual|overall|combined|total|average|is|was|are|we|to|on|across|at"
    r"|from|as|with"
)


def filter_values(sql: str) -> list[str]:
    """The words that it filters on."""
    values = (match[1][1:-1].replace("''", "'").strip("%") for match in _FILTER.finditer(sql))
    return [value for value in values if re.search(r"[^\W\d_]", value)]


def unasked_words(sql: str, question: Question) -> int:
    """Counted only in phrases. A single word that the question lacks is a doubt, or its name for a state."""
    phrases = (plain_words(value) for value in filter_values(sql))
    return sum(not question.mentions(word) for words in phrases if len(words) > 1 for word in words)


def condition_of(sql: str) -> str:
    clause = _WHERE.search(outline(sql))
    return sql[slice(*clause.span(1))] if clause else ""


def reads_nothing(sql: str, view: View) -> bool:
    """It only works on figures of its own, perhaps once for each row."""
    is_constant = re.match(rf"\s*SELECT [-+*/().\d\s]*\d[)\s]*(?: AS {NAME})? FROM\b", sql, re.I)
    return not view.named_in(sql) or bool(is_constant)


def doubts(sql: str, question: Question, view: View, mentions: Mentions) -> Iterator[str]:
    if reads_nothing(sql, view):
        yield "Read the answer from the table."
    if re.search(r"\bNOT (?:IN|EXISTS)\s*\(\s*SELECT", sql, re.I) and not question.says(_DENIES):
        yield "The question leaves nothing out, so use no NOT IN."
    if re.search(r"\bEXISTS\b", sql, re.I) and not re.search(r"\b[a-z_]\w*\.[a-z_]", sql, re.I):
        yield "Use no EXISTS."
    if not re.search(r"[-+] ?1\b", sql):
        yield from neighbour_hints(question, view, mentions)
    if _ASKS_WHICH.match(question.prose) and _ONLY_A_FIGURE.match(outline(sql)):
        yield "The question asks which one, so select its name too."
    yield from _unasked_filters(sql, question, view)
    yield from _missing_filters(sql, question, view, mentions)
    yield from _wrong_figure(sql, question, view)
    yield from wrong_whole(sql, question, mentions)
    yield from repeated_figures(sql, view, question)
    yield from unasked_periods(sql, question)
    yield from _wrong_ranking(sql, question, view)


def inferred_filters(sql: str, question: Question, view: View) -> list[str]:
    """States, such as `unpaid` for what is owed, that the question may mean and does not name."""
    states = {
        value for column in view.columns if column.distinct <= 4 and _is_state(column.name) for value in column.values
    }
    return [value for value in filter_values(sql) if value in states and not question.mentions(value)]


def _is_state(name: str) -> bool:
    return bool(re.search(rf"stat|level|result|outcome|{FOUND_IN}|gender|sex|severity|priority", name, re.I))


def _unasked_filters(sql: str, question: Question, view: View) -> Iterator[str]:
    inferred = inferred_filters(sql, question, view)
    for value in filter_values(sql):
        is_meant = any(value in c.values and c.distinct <= 3 and question.mentions(c.name) for c in view.columns)
        is_named = question.mentions(value) or re.search(rf"\b{re.escape(value)}\.\w", question.text)
        if not is_named and not is_meant and len(value) > 3 and value not in inferred:
            yield f"The question does not mention {literal(value)}, so do not filter on it."
    condition = condition_of(sql)
    for column in view.columns:
        is_fixed = uses(condition, column.name) and re.search(r"'\d{4}|= \d", condition)
        if column.kind == "date" and is_fixed and not question.says(_TIME):
            yield f"The question names no time, so do not filter on {spelled(column.name)}."


def _missing_filters(sql: str, question: Question, view: View, mentions: Mentions) -> Iterator[str]:
    names = " ".join([*view.database.tables, *(column.name for column in view.columns)]).lower()
    filters = " ".join(re.findall(STRING, sql)).lower()
    for name, values in mentions.items():
        for value in (value for value in values if len(value) > 1):
            is_left_out = question.says(_LEAVES_OUT + re.escape(value))
            sign = "<>" if is_left_out else "="
            is_used = value.lower() in filters or any(v.lower() in value.lower() for v in filter_values(sql))
            is_shown = uses(sql, name) and not is_left_out and (len(values) > 1 or uses(condition_of(sql), name))
            if not is_used and not is_shown and value.lower() not in names and not uses(condition_of(sql), name):
                yield f"The question is about {spelled(name)} {sign} {literal(value)}, so filter on it."
            elif is_left_out and not re.search(r"<>|!=|\bNOT\b|EXCEPT|IS NULL|= 0", sql, re.I) and is_used:
                yield f"The question leaves {literal(value)} out, so use <>."
    for column in filter(is_flag, view.columns):
        if question.says(re.escape(re.sub(r"^(?:is|has)_", "", column.name))) and not uses(sql, column.name):
            yield f"The question is about {spelled(column.name)}, so filter on it."
    dates = [column for column in view.columns if column.kind == "date"]
    is_dated = any(uses(sql, column.name) for column in dates) or uses(sql, FILE_COLUMN) or filter_values(sql)
    if dates and (month := question.says(rf"(?:in|of|during|for) ({MONTHS})")):
        has_month = any(uses(sql, column.name) for column in dates) or uses(sql, FILE_COLUMN)
        if not has_month and not (is_dated and month[1].lower() in filters):
            yield f"Keep only {month[1]}: use month({spelled(dates[0].name)})."
    years = {str(end)[:4] for column in dates for end in (column.min, column.max)}
    written = re.sub(r"(?<=\d),(?=\d{3})", "", _NOT_A_CONDITION.sub("", question.prose))
    for number in re.findall(r"(?<![\w.])\d+(?:\.\d+)?(?![\w%])(?! ?(?:[ap]m|percent|second|hour|million))", written):
        if number not in f"{sql} {names}" and years != {number} and number not in ("0", "1"):
            yield f"The question says {number}, so use it."


def without_inventions(sql: str, question: Question, view: View) -> str:
    """Drops the conditions that the question cannot mean. Told of them, a model writes them again."""
    clause = _WHERE.search(outline(sql))
    if not clause or re.search(r"\bOR\b", clause[1], re.I):
        return sql
    masked = re.sub(r"(\bBETWEEN\s+\S+\s+)AND", r"\1___", clause[1], flags=re.I)
    cuts = [0, *(end for joint in re.finditer(r"\sAND\s", masked, re.I) for end in joint.span()), len(masked)]
    parts = [condition_of(sql)[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True)]
    kept = [part for part in parts if not _is_invented(part, question, view)]
    narrowing = [part for part in kept if not _means_all(part, question, view)]
    where = f"WHERE {' AND '.join(narrowing)}" if narrowing else ""
    return f"{sql[: clause.start()]}{where}{sql[clause.end(1) :]}".strip() if kept else sql


def _means_all(condition: str, question: Question, view: View) -> bool:
    """Asked about "all the shops", a model looks for the one that is called 'shop'."""
    if not (equal := re.fullmatch(rf"\s*({NAME})\s*=\s*'(\w+)'\s*", condition)):
        return False
    column, word = view.column_named(equal[1].strip('"')), singular(equal[2].lower())
    is_lacking = column and len(column.values) == column.distinct and word not in str(column.values).lower()
    return bool(is_lacking and question.says(rf"(?:all|every|each|any|across)(?: of)?(?: the| my| our)? {word}s?"))


def _is_invented(condition: str, question: Question, view: View) -> bool:
    """On one of many codes that was only shown as a sample, or on a time that neither table nor question has."""
    if not (subject := re.match(rf"\s*({NAME})(?:::\w+)?\s*(?:[<>=]|I?LIKE\b|BETWEEN\b)", condition, re.I)):
        return False
    name = subject[1].strip('"')
    if not (column := view.column_named(name)):
        return name.lower() in ("time", "date", "day") and not question.says(_TIME)
    values = filter_values(condition)
    is_code = column.kind == "text" and column.distinct > _FEW_VALUES and all(re.search(r"\d", v) for v in values)
    numbers = set(re.findall(r"[1-9]\d*", " ".join(values)))
    is_asked = any(map(question.mentions, values)) or any(number in str(question) for number in numbers)
    return bool(values) and is_code and not is_asked


def _wrong_figure(sql: str, question: Question, view: View) -> Iterator[str]:
    for words, (needed, hint) in _NEEDED.items():
        if question.says(words) and not re.search(needed, sql, re.I):
            yield hint
    quantity, price = quantity_and_price(view)
    sums = " ".join(re.findall(r"\bSUM\((.*?)\)", sql, re.I))
    if quantity and price and sums and not (uses(sums, quantity) and uses(sums, price)):
        yield from amount_hints(question, view)
    if not re.search(r"\bGROUP BY\b", sql, re.I):
        yield from total_limit_hints(question, view)
    if counts_rows(sql):
        tables = [name for name in view.tables if singular(name) in counted(question)]
        if tables and not set(tables) & set(view.named_in(sql)):
            keys = [link.keys[0][1] for link in view.links if link.one == tables[0]]
            is_above = tables[0] in view.routes(next(iter(view.named_in(sql)), tables[0]))
            yield f"Use COUNT(DISTINCT {spelled(keys[0])})." if keys and is_above else f"Count the rows of {tables[0]}."
    yield from missing_periods(sql, question, view)
    every = question.says(r"(?:each|every) (\w+)") if re.search(r"\b(?:SUM|COUNT|AVG)\(", sql, re.I) else None
    each = groups_asked(question, view) or (every and "PARTITION" not in sql.upper() and every[1])
    if each and not re.search(r"\bGROUP BY\b|\bPIVOT\b|\bDISTINCT\b.*\bPARTITION\b", sql, re.I):
        yield f"Give a row for each {each}: use GROUP BY."


def _wrong_ranking(sql: str, question: Question, view: View) -> Iterator[str]:
    ranking, is_low = ranking_of(sql), asks_for_low(question)
    if ranking and not question.says(_TURNS_ROUND) and is_low != bool(question.says(_HIGH)):
        is_descending = bool(re.search(r"\bDESC\s+LIMIT\s+$", ranking.rest, re.I))
        if is_descending == is_low:
            yield f"Order by the figure {'ASC' if is_descending else 'DESC'}."
    if ranking and question.says("how much") and not question.says(rf"{RANKS}|last|latest|first|recent\w*"):
        yield "The question ranks nothing, so use SUM, and no LIMIT."
    # The best row is not the best group, though a model often takes it for that.
    ranks_rows = re.search(r"\bORDER BY\b.*\bLIMIT\b|\b(?:MAX|MIN)\(", sql, re.I | re.S)
    if ranks_rows and not re.search(r"\b(?:SUM|AVG|COUNT)\(", sql, re.I):
        yield from grouping_hints(question, view)


def stand_in(sql: str, question: Question, view: View) -> tuple[str, str] | None:
    """What the question measures, and the column that the query measures, where no name ties the two together."""
    asked = question.says(r"(?:average|mean|median|total|highest|lowest|maximum|minimum|sum of) ((?:\w+ ?){1,2})")
    measured = [name.strip('"') for name in re.findall(rf"\b(?:SUM|AVG|MEDIAN|MAX|MIN)\(({NAME})\)", sql, re.I)]
    if not asked or not measured or any(map(question.mentions, measured)):
        return None
    first, *rest = plain_words(asked[1])
    nouns = [first, *(word for word in rest if not _PLAIN_MEASURE.fullmatch(word))]
    if _PLAIN_MEASURE.fullmatch(first) or any(re.fullmatch(MONEY, word) for word in rest):
        return None
    return nouns[-1] if is_known(first, view) else first, measured[0]


def is_known(name: str, view: View) -> bool:
    """Whether a table, a column or a common value goes by this name."""
    names = [*view.database.tables, *(str(text) for c in view.columns for text in (c.name, *c.values))]
    return any(map(Question(name, name).mentions, names))
