"""The slips in a model's query that code can put right with no second try."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from planloop_executor.support.questions import Question
from planloop_executor.tools.tables.query_grain import at_its_grain, with_none_of, without_invented_keys
from planloop_executor.tools.tables.query_links import singular
from planloop_executor.tools.tables.query_view import NAME, STRING, View, uses
from planloop_workspace.tables.model import Column
from planloop_workspace.tables.quoting import identifier, literal, spelled

RANKS = r"(?<!at )most|(?<!at )least|top|best|worst|(?!earn|for|gu|inter|harv|requ|lat|w)\w{3,}est"
QUANTITY = re.compile(
    r"(?:.*[ _])?(?:qty|quantit\w+|units|menge|anzahl|cantidad|unidades|copies|stock)(?:[ _].*)?", re.I
)
_LINE_TOTAL = re.compile(r"(?!.*(?:per|unit|each))\w*(?:revenue|total|umsatz)\w*|amount", re.I)
_QUOTED = re.compile(rf"""({STRING}|"(?:[^"]|"")*")""")
_PROSE = r"\n(?-i:[A-Z][a-z]+(?::(?!:)|(?: [a-z]+){3}))"
_RANKED = re.compile(
    r"\s*SELECT\s(?P<columns>.+?)\sFROM\s.+\sORDER BY\s+(?P<key>[^,]+?)"
    r"(?:\s+(?:ASC|DESC))?\s+LIMIT\s+(?P<limit>\d+)\s*",
    re.I | re.S,
)
PLAIN_GROUPS = r"GROUP BY\s+([a-z_]\w*(?:,\s*[a-z_]\w*)*)(?:\s+(?:ORDER|HAVING)\b|\s*$)"
_TABLES = re.compile(r"\bFROM\s+(.+?)(?=\s+(?:WHERE|GROUP BY|ORDER BY|LIMIT)\b|\s*$)", re.I | re.S)
_COMPARED = re.compile(
    rf"(?P<table>\w+\.)?(?P<column>{NAME})\s*(?P<sign>=|<>|!=|(?:NOT )?IN\s*\()"
    rf"\s*(?P<values>{STRING}(?:\s*,\s*{STRING})*)",
    re.I,
)
_BOUNDS = {
    ">=": r"(?:at least|no less than|minimum of) \W?{n}|{n} (?:\w+ )?or (?:more|over|above|higher|older)",
    "<=": r"(?:at most|no more than|up to) \W?{n}|{n} (?:\w+ )?or (?:less|fewer|under|below|lower|younger)",
    ">": r"(?:(?:more|greater|higher|longer|older) than|over|above) \W?{n}",
    "<": r"(?:(?:less|fewer|lower|shorter|younger) than|under|below) \W?{n}",
}
_ALIKE = 0.92


@dataclass(frozen=True)
class Ranking:
    """A query that ends in ORDER BY one key and LIMIT."""

    columns: str
    key: str
    limit: int
    rest: str
    """From the end of the columns to the word LIMIT."""


def outline(sql: str) -> str:
    """The query at the same length, with all that is in quotes or brackets blanked out."""
    masked = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), sql)
    while (flatter := re.sub(r"\([^()]*\)", lambda inner: "_" * len(inner[0]), masked)) != masked:
        masked = flatter
    return masked


def ranking_of(sql: str) -> Ranking | None:
    masked = outline(sql)
    if not (parts := _RANKED.fullmatch(masked)) or re.search(r"\b(?:UNION|DISTINCT|OFFSET)\b", masked, re.I):
        return None
    columns, key = (sql[slice(*parts.span(name))].strip() for name in ("columns", "key"))
    return Ranking(columns, key, int(parts["limit"]), sql[parts.end("columns") : parts.start("limit")])


async def repaired(reply: str, view: View, question: Question) -> str:
    found = re.search(rf"\b(?:SELECT|WITH\s+\w+\s+AS)\b(?:{STRING}|(?!{_PROSE})[^;`]|`(?!``))*", reply, re.I)
    sql = _with_real_names((found[0] if found else reply).strip().replace("`", '"'), view)
    sql = _in_code(sql, lambda code: re.sub(r"\bLIKE\b", "ILIKE", code, flags=re.I))
    sql = _without_sums_of_counts(sql)
    sql = _from_one_table(without_invented_keys(sql, view), view)
    sql = _with_bounds_as_asked(_by_whole_days(sql, view), question)
    sql = _for_any_number(_in_any_case(_with_totals_as_they_are(sql, question), view), question)
    for comparison in reversed(list(_COMPARED.finditer(sql))):
        sql = sql[: comparison.start()] + await _grounded(comparison, view) + sql[comparison.end() :]
    sql = _with_group_names(at_its_grain(with_none_of(sql, view, question), view, question))
    return _with_name(_cut_to_first(sql, question), view, question)


def _in_code(sql: str, change: Callable[[str], str]) -> str:
    """Changes only what is outside quotes."""
    pieces = _QUOTED.split(sql)
    pieces[::2] = map(change, pieces[::2])
    return "".join(pieces)


def _without_sums_of_counts(sql: str) -> str:
    """For a rate times a count, a model writes SUM(5 * COUNT(*)), which is one figure already."""
    if re.search(r"\b(?:GROUP BY|OVER)\b", sql, re.I):
        return sql
    return re.sub(r"\bSUM(?=\([\d.\s*]*COUNT\()", "", sql, flags=re.I)


def _with_real_names(sql: str, view: View) -> str:
    plain = {column.name.lower() for column in view.columns if spelled(column.name) == column.name}
    for column in sorted(view.columns, key=lambda column: -len(column.name)):
        words = re.findall(r"[^\W_]+", column.name)
        if len(words) > 1 and "_".join(words).lower() not in plain:
            loose = re.compile(rf'(?<![\w"])(?<!AS ){"[ _]".join(words)}(?![\w"(])', re.I)
            pieces = _QUOTED.split(sql)
            pieces[::2] = [spelled(column.name).join(loose.split(piece)) for piece in pieces[::2]]
            sql = "".join(pieces)
    return sql


def _from_one_table(sql: str, view: View) -> str:
    """Leaves the joining to the view: the query reads the one table that has all of its columns."""
    clause = _TABLES.search(outline(sql))
    is_plain = len(re.findall(r"\bSELECT\b", sql, re.I)) == 1 and not re.search(r"\b(?:LEFT|RIGHT|FULL) ", sql, re.I)
    if not clause or not is_plain:
        return sql
    listed = re.findall(r"(?:^|JOIN\s|,)\s*(\w+)(?:\s+(?:AS\s+)?(?!ON|JOIN|INNER|USING)(\w+))?", clause[1], re.I)
    named = [table.lower() for table, _ in listed]
    if len(set(named)) < len(named) or "," in clause[1]:
        return sql
    aliases = {alias.lower(): table.lower() for table, alias in listed if alias} | {name: name for name in view.tables}

    def unqualified(cell: re.Match[str]) -> str:
        if (table := aliases.get(cell[1].lower())) is None:
            return cell[0]
        stored = view.relations[table].stored if table in view.relations else {}
        return next((spelled(shown) for shown, name in stored.items() if name == cell[2]), cell[2])

    start, end = (
        _in_code(part, lambda code: re.sub(r"\b(\w+)\.(\w*)", unqualified, code))
        for part in (sql[: clause.start(1)], sql[clause.end(1) :])
    )
    used = {column.name for column in view.columns if uses(f"{start} {end}", column.name)}
    for name in sorted(view.tables, key=lambda name: (name not in named, len(view.routes(name)))):
        routes = view.routes(name)
        has_all = used <= {column.name for table in routes for column in view.columns_of(table)}
        if has_all and set(named) & view.tables.keys() <= routes.keys():
            return f"{start}{name}{end}"
    return sql


def _by_whole_days(sql: str, view: View) -> str:
    """A day that is compared with a time means all of that day."""
    for column in (column for column in view.columns if column.kind == "date"):
        name = rf'(?<![\w"])({re.escape(identifier(column.name))}|{re.escape(column.name)})'
        sql = re.sub(rf"{name}(?=\s+(?:NOT )?ILIKE)", r"\1::VARCHAR", sql, flags=re.I)
        if column.type != "DATE":
            sql = re.sub(rf"{name}(?=\s*(?:=|<=|>|BETWEEN)\s*'[\d-]{{10}}')", r"\1::DATE", sql, flags=re.I)
    return sql


def _with_bounds_as_asked(sql: str, question: Question) -> str:
    def bound(written: re.Match[str]) -> str:
        signs = (sign for sign, words in _BOUNDS.items() if question.says(words.format(n=re.escape(written[2]))))
        sign = next(signs, written[1])
        return f"{sign} {written[2]}" if sign[0] == written[1][0] else written[0]

    return _in_code(sql, lambda code: re.sub(r"(?<![<-])([<>]=?)\s*(\d+(?:\.\d+)?)\b", bound, code))


async def _grounded(comparison: re.Match[str], view: View) -> str:
    """A value is respelled as the column has it, found inside the column's values, or found in another column."""
    texts = [column for column in view.columns if column.kind == "text" and not column.problem]
    name, sign = comparison["column"].strip('"').lower(), comparison["sign"]
    values = re.findall(STRING, comparison["values"])
    if column := next((column for column in texts if column.name.lower() == name), None):
        start = f"{comparison['table'] or ''}{comparison['column']}"
    elif column := await _column_for_table(view, texts, name, values[0]):
        start = spelled(column.name)
    else:
        return comparison[0]
    same = [await _found(view, column, f"strip_accents(lower(v)) = strip_accents(lower({value}))") for value in values]
    if len(values) == 1 and not same[0] and "(" not in sign and values[0] != "''":
        for other in (other for other in texts if other is not column and not comparison["table"]):
            if view.home(other) == view.home(column) or view.links:
                elsewhere = await _found(view, other, f"lower(v) = lower({values[0]})")
                if elsewhere and not await _found(view, column, f"contains(lower(v), lower({values[0]}))"):
                    return f"{spelled(other.name)} {sign} {elsewhere}"
        whole = literal(rf"(?i)(^|[^\pL\d]){re.escape(values[0][1:-1].replace(chr(39) * 2, chr(39)))}([^\pL\d]|$)")
        if await _found(view, column, f"regexp_matches(v, {whole})"):
            return f"{start} {'ILIKE' if sign == '=' else 'NOT ILIKE'} '%{values[0][1:-1]}%'"
    for number, value in enumerate(values):
        is_alike = f"jaro_winkler_similarity(lower(v), lower({value})) > {_ALIKE}"
        has_digits = re.search(r"\d", value)
        same[number] = same[number] or (None if has_digits else await _found(view, column, is_alike, alone=True))
    return f"{start} {sign}{' ' * ('(' not in sign)}{', '.join(a or b for a, b in zip(same, values, strict=True))}"


async def _column_for_table(view: View, texts: list[Column], name: str, value: str) -> Column | None:
    """A model writes `client = 'Acme'` where a column of the table `clients` holds that value."""
    if view.column_named(name):
        return None
    for column in texts:
        if singular(view.home(column)) == singular(name) and await _found(view, column, f"lower(v) = lower({value})"):
            return column
    return None


async def _found(view: View, column: Column, condition: str, *, alone: bool = False) -> str | None:
    """A value `v` of the column that meets the condition, as a literal."""
    values = f"SELECT DISTINCT {identifier(column.name)} AS v FROM {view.home(column)}"
    rows = (await view.query(f"SELECT v FROM ({values}) WHERE {condition} ORDER BY v LIMIT 2", quiet=True)).rows
    return literal(str(rows[0][0])) if rows and not (alone and len(rows) > 1) else None


def _with_totals_as_they_are(sql: str, question: Question) -> str:
    """A row's revenue has its quantity in it already."""

    def total(product: re.Match[str]) -> str:
        for figure, factor in ((product[1], product[2]), (product[2], product[1])):
            if _LINE_TOTAL.fullmatch(figure) and QUANTITY.fullmatch(factor) and not question.mentions(factor):
                return figure
        return product[0]

    return _in_code(sql, lambda code: re.sub(r"(?<![\w.])(\w+) ?\* ?(\w+)(?![\w.(])", total, code))


def _in_any_case(sql: str, view: View) -> str:
    """Two lists of the same people seldom agree on capitals and blanks."""
    texts = {spelled(column.name).lower() for column in view.columns if column.kind == "text"}

    def loosened(test: re.Match[str]) -> str:
        outer, inner, own = test[1], test[3], view.columns_of(test[4]) if test[4] in view.tables else []
        # A name that the list lacks would silently stand for the outer table's column.
        inner = spelled(own[0].name) if len(own) == 1 else inner
        if not {outer.lower(), inner.lower()} <= texts:
            return test[0]
        return f"lower(trim({outer})) {test[2]} (SELECT lower(trim({inner})) FROM {test[4]}"

    return re.sub(rf"(?<![.\w])({NAME}) ((?:NOT )?IN) \(SELECT ({NAME}) FROM (\w+)", loosened, sql, flags=re.I)


def _for_any_number(sql: str, question: Question) -> str:
    """A model copies a sample line of a log into its pattern, numbers and all."""

    def widened(pattern: re.Match[str]) -> str:
        return re.sub(r"(?<= )\d+\b", lambda n: n[0] if n[0] in str(question) else "%", pattern[0])

    return re.sub(rf"(?<=ILIKE ){STRING}", widened, sql)


def _with_group_names(sql: str) -> str:
    """A figure for each group says nothing without the group's name."""
    parts = re.match(rf"\s*SELECT\s([^,]+?)\sFROM\s.+\s{PLAIN_GROUPS}", outline(sql), re.I)
    if (
        not parts
        or "LIMIT" in outline(sql).upper()
        or not re.match(r"(?:SUM|AVG|COUNT|MEDIAN|MAX|MIN)\(", sql[parts.start(1) :], re.I)
    ):
        return sql
    return f"SELECT {sql[slice(*parts.span(2))]}, {sql[parts.start(1) :]}"


def _cut_to_first(sql: str, question: Question) -> str:
    if question.says(r"(?:second|third|fourth|fifth|\d+(?:nd|rd|th))(?! and| to)") and not question.says("are|were"):
        sql = re.sub(r"\bLIMIT \d+(?= OFFSET [1-9])", "LIMIT 1", sql, flags=re.I)
    is_one = question.says(r"which \w+[^s\W]|who|whose|what") and question.says(RANKS)
    is_list = question.says(r"each|per|every|all|list|rank\w*|sort\w*|order\w*|first|top|are|were|chart") or (
        question.says("save") and not question.says("sentences?|note|paragraph")
    )
    is_open = not re.search(r"\bLIMIT\b", outline(sql), re.I) and ranking_of(f"{sql} LIMIT 1")
    return f"{sql} LIMIT 1" if is_one and not is_list and is_open else sql


def _with_name(sql: str, view: View, question: Question) -> str:
    """Asked for the top row, a model may select only the figure that it ranks by. This adds the row's name."""
    ranking = ranking_of(sql)
    if not ranking or ranking.columns != ranking.key or len(view.tables) > 1 or re.search(r"\bGROUP BY\b", sql, re.I):
        return sql
    (table,) = view.tables.values()
    texts = [column for column in view.columns if column.kind == "text" and spelled(column.name) != ranking.key]
    names = [column for column in texts if question.mentions(column.name) or column.distinct == table.row_count]
    if not names or not any(ranking.key in (column.name, spelled(column.name)) for column in view.columns):
        return sql
    name = max(names, key=lambda column: column.distinct)
    return f"SELECT {spelled(name.name)}, {ranking.columns}{ranking.rest}{ranking.limit}"
