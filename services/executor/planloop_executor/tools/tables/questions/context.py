"""What the model is told about the tables, cut to its budget: columns, values like the question's words, and keys."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from planloop_executor.tools.tables.questions.likeness import share_in, words_of
from planloop_executor.tools.tables.questions.links import Link, find_links, routes_from
from planloop_executor.tools.tables.questions.rows import ORDERED_ROWS, named_rows, whole_table
from planloop_executor.tools.tables.sql import OpenTables
from planloop_runtime.inference.profiles import Profile
from planloop_runtime.inference.tokens import estimate_tokens
from planloop_workspace.tables.cells import are_sentences
from planloop_workspace.tables.formats import format_of
from planloop_workspace.tables.model import HIDDEN, Column, Table
from planloop_workspace.tables.quoting import identifier, literal, spelled

_ALL_VALUES = 8
_TELLING_CHARACTERS = 6
_VALUE_CHARACTERS = 48
_MATCHED = 0.6
_MAX_STEMS = 40
_NAMED_TABLES = 3


@dataclass(frozen=True)
class Context:
    database: OpenTables
    links: list[Link]
    shown: list[Table]
    text: str = ""
    definitions: str = ""
    """The same tables as CREATE TABLE statements, which is how models are trained to see them."""
    is_whole: bool = False
    """There is one table, and the text holds all its rows."""
    excerpt: str = ""
    """Or else the part of the text that holds some of them."""

    @property
    def shapes(self) -> list[str]:
        """Which of the prompt's examples are of use."""
        worded = ["sentences"] * bool(self.sentences)
        if len(self.shown) > 1:
            names = {table.name for table in self.shown}
            has_codes = any(link.within and {link.many, link.one} <= names for link in self.links)
            return ["joins", *["codes in text"] * has_codes, *worded]
        return ["short list" if self.excerpt or self.shown[0].row_count <= ORDERED_ROWS else "long table", *worded]

    @property
    def sentences(self) -> list[str]:
        """The columns whose meaning a question may be about. A log's lines are searched by their words."""
        tables = (table for table in self.shown if not any(format_of(name) == "log" for name in table.files))
        columns = (c for t in tables for c in t.columns if c.kind == "text" and c.nulls < t.row_count / 2)
        return [column.name for column in columns if are_sentences(list(map(str, column.values)))]

    @property
    def text_with_sentences(self) -> str:
        """For a prompt whose examples show what to do with those columns."""
        return self.text + f"\nSentences: {', '.join(map(spelled, self.sentences))}" * bool(self.sentences)


async def context_for(
    database: OpenTables,
    chosen: set[str],
    related: set[str],
    question: str,
    profile: Profile,
    *,
    may_read: bool,
    for_change: bool = False,
) -> Context:
    links = await find_links(database) if profile.has("links") else []
    shapes = {name: [column.name for column in table.columns] for name, table in database.tables.items()}
    # Another month's file or an older copy shares its keys, and is no table to join.
    twins = {name for name in shapes.keys() - chosen - related if any(shapes[name] == shapes[own] for own in chosen)}
    links = [link for link in links if not twins & {link.many, link.one}]
    reached = {name for own in chosen for name in routes_from(own, links)} | related
    tables = [table for name, table in database.tables.items() if name in reached]
    if may_read and len(tables) == 1 and (whole := await whole_table(database, tables[0], profile.result_tokens)):
        rows = whole.partition("\n")[2]
        return Context(database, [], tables, whole, f"{_definition(tables[0], {}, [])}\n/*\n{rows}\n*/", is_whole=True)

    words = set(words_of(question))
    # A word that names a table or a column is seldom meant as a value too.
    names_used = {word for t in tables for name in (t.name, *shapes[t.name]) for word in words_of(name)}
    rest = {word for word in words if not (len(word) > 3 and share_in(word, names_used))}
    alike = {
        (table.name, column.name): await values_like(database, table, column, words) if profile.has("values") else []
        for table in tables
        for column in table.columns
        if column.kind == "text" and not column.problem
    }
    keys = {end for link in links for end in ((link.many, link.column), (link.one, link.key))}

    def described(table: Table, in_detail: bool) -> dict[str, str]:
        columns = {}
        for column in table.columns:
            # Shown a key's value, a small model filters on that in place of joining. In a change, it does so with any.
            tempts = (table.name, column.name) in keys or (for_change and profile.terse and column.kind == "text")
            samples = (
                0
                if (tempts and column.distinct > _ALL_VALUES) or not in_detail
                else 2
                if len(tables) == 1 or not profile.terse
                else 1
            )
            columns[column.name] = _details(column, alike.get((table.name, column.name), []), words, rest, samples)
        return columns

    def line(table: Table, in_detail: bool) -> str:
        columns = [spelled(name) + (told and f" ({told})") for name, told in described(table, in_detail).items()]
        if not for_change and len(tables) == 1 and table.row_count <= ORDERED_ROWS:
            columns.append("rowid (the order of the rows)")
        return f"Table {table.name}: {', '.join(columns)}"

    def relevance(table: Table) -> float:
        values = (value for (name, _), found in alike.items() if name == table.name for value in found[:1])
        shares = [share_in(column.name, words) ** 2 for column in table.columns]
        named = 2 * share_in(table.name, words) + max(shares) + sum(shares) / 4
        return named + 1.5 * any(_is_matched(value, words) for value in values) + 2 * (table.name in chosen)

    def written(names: Collection[str], detailed: Collection[str]) -> str:
        joins = [f"Join {link}" for link in links if link.many in names and link.one in names]
        return "\n".join([*(line(table, table.name in detailed) for table in tables if table.name in names), *joins])

    def is_needed(table: Table) -> bool:
        """A small model joins every table that it sees, which is harmless only where a key leads to it."""
        known = {column.lower() for own in chosen for column in shapes[own]}
        own = [name for name in shapes[table.name] if name.lower() not in known and (table.name, name) not in keys]
        return (
            table.name in related
            or any(table.name in routes_from(name, links, both_ways=False) for name in chosen)
            or any(share_in(name, words) >= _MATCHED for name in (table.name, *own))
            or any(_is_matched(value, rest) for name in own for value in alike.get((table.name, name), [])[:1])
        )

    were_picked = 1 < len(chosen) <= _NAMED_TABLES and profile.terse
    needed = filter(is_needed, tables) if were_picked else tables
    ranked = [table.name for table in sorted(needed, key=relevance, reverse=True)]
    routes = routes_from(ranked[0], links)
    # A few tables that were named are all shown. Of many, the question decides.
    names, detailed = {ranked[0]} | (chosen if len(chosen) <= _NAMED_TABLES else set()), set[str]()
    for name in ranked:
        more = names | {name} | {end for link in routes.get(name, []) for end in (link.many, link.one)}
        if estimate_tokens(written(more, ())) <= profile.look_tokens:
            names = more
    for name in ranked:
        if len(names) == 1 or estimate_tokens(written(names, detailed | {name})) <= profile.look_tokens:
            detailed.add(name)
    if estimate_tokens(written(names, detailed)) > 2 * profile.look_tokens:
        detailed.clear()
    excerpt = ""
    if may_read and len(tables) == 1:
        matches = [(column, value) for (_, column), found in alike.items() for value in found[:2]]
        values = sorted((each for each in matches if _is_matched(each[1], rest)), key=lambda each: -len(each[1]))
        excerpt = await named_rows(database, tables[0], values, profile.result_tokens // 2)
    text = "\n".join(filter(None, [written(names, detailed), excerpt]))
    shown, joins = [t for t in tables if t.name in names], [link for link in links if link.one in names]
    definitions = "\n".join(_definition(table, described(table, table.name in detailed), joins) for table in shown)
    return Context(database, links, shown, text, definitions, excerpt=excerpt)


def _definition(table: Table, details: Mapping[str, str], links: list[Link]) -> str:
    keys = {
        link.column: f" /* join on {link} */" if link.within else f" REFERENCES {link.one}({spelled(link.key)})"
        for link in links
        if link.many == table.name
    }
    columns = []
    for column in table.columns:
        values = details.get(column.name) if column.kind == "text" else ""
        comment = f" /* {values} */" if values else ""
        columns.append(f"{spelled(column.name)} {column.type}{keys.get(column.name, '')}{comment}")
    return f"CREATE TABLE {table.name} ({', '.join(columns)});"


async def values_like(database: OpenTables, table: Table, column: Column, words: Collection[str]) -> list[str]:
    """The column's values that share something with these words, the most alike first."""
    values = list(map(str, column.values))
    if len(values) < column.distinct and words:
        stems = sorted(words, key=lambda word: (-len(word), word))[:_MAX_STEMS]
        held = " + ".join(f"contains(folded, {literal(word[:5])})::INT * {len(word)}" for word in stems)
        distinct = f"SELECT DISTINCT {identifier(column.name)} AS v FROM {identifier(table.name)}"
        scored = f"SELECT v, lower(strip_accents(v)) AS folded, {held} AS held FROM ({distinct})"
        found = await database.rows(
            f"SELECT v FROM ({scored}) WHERE held > 0 ORDER BY -held / sqrt(len(v)), v LIMIT 30"
        )
        values = [str(value) for (value,) in found]
    weights = {value: share_in(value, words) ** 1.5 * len(value) for value in values}
    return sorted((value for value in values if weights[value] > 1), key=lambda value: -weights[value])


def _is_matched(value: str, words: Collection[str]) -> bool:
    return len(value) > 2 and share_in(value, words) >= _MATCHED


def _details(column: Column, alike: list[str], words: Collection[str], rest: Collection[str], samples: int) -> str:
    """A number needs none. With no `samples`, only what is like the question is shown."""
    in_detail = samples > 0
    blanks = ["NULL"] * (in_detail and column.nulls > 0)
    if column.kind == "date":
        # Only the years, since a small model copies whole dates into a filter.
        years = " to ".join(dict.fromkeys(str(end)[:4] for end in (column.min, column.max)))
        kind = "date" if column.type == "DATE" else "timestamp"
        return " or ".join([f"{kind}, {years}" if in_detail else kind, *blanks])
    if column.kind == "number":
        return "0 or 1" * (column.distinct == 2 and (column.min, column.max) == (0, 1))
    if column.kind != "text":
        return column.type.lower()
    matched = [value for value in alike if _is_matched(value, rest) or share_in(value, words) == 1][:3]
    long = sorted(word for word in rest if len(word) > 3)
    near = [value for value in alike[:1] if share_in(value, long) * len(value) >= _TELLING_CHARACTERS]
    # A word that few values have picks them out, as a first name does an address.
    holders = [[value for value in alike if word in words_of(value)[:5]] for word in long]
    # A word of three letters may be a name too, but within a value it is mostly a filler.
    holders += [[value for value in alike if words_of(value)[:1] == [word]] for word in sorted(rest) if len(word) == 3]
    matched = list(dict.fromkeys([*matched, *(value for few in holders if len(few) <= 2 for value in few)]))[:3]
    values = list(dict.fromkeys([*matched, *near, *map(str, column.values)]))
    most, characters = (_ALL_VALUES, 100) if in_detail else (3, 16)
    if column.distinct > most or sum(map(len, values)) > characters:
        # Values that differ only in their digits show nothing new, unless the question has those.
        forms = {_form(value, words): value for value in reversed(values)}
        values = [value for value in values if forms[_form(value, words)] == value]
        values = values[: max(samples, sum(value in matched for value in values))]
    if column.name.startswith(HIDDEN) or not values:
        return ""
    return ", ".join([*map(shown_value, values), *blanks, *["..."] * (len(values) < column.distinct)])


def _form(value: str, words: Collection[str]) -> tuple[str, ...]:
    return tuple(word for word in words_of(value) if word.isalpha() or word in words)


def shown_value(value: str) -> str:
    line = value.partition("\n")[0][:_VALUE_CHARACTERS]
    return literal(line if line == value else f"{line}…")
