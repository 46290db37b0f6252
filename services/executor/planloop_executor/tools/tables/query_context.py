"""What the model is told about tables before it writes a query."""

import re
import textwrap
from collections import Counter
from dataclasses import replace
from pathlib import PurePosixPath

from planloop_contracts.words import plain_words
from planloop_executor.support.questions import Question
from planloop_executor.tools.tables.query_files import with_file_columns
from planloop_executor.tools.tables.query_links import find_links, singular, with_distinct_names
from planloop_executor.tools.tables.query_shapes import label_column, relations_of, renamed
from planloop_executor.tools.tables.query_view import ROW_NUMBER, Relation, View
from planloop_executor.tools.tables.sql import OpenTables
from planloop_workspace.tables.model import FILE_COLUMN, Column
from planloop_workspace.tables.quoting import identifier, literal, spelled, table_name

Mentions = dict[str, list[str]]
"""For each text column, those of its values that the question holds."""
_ALL_VALUES = 8
_SOME_VALUES = 2
_SOME_SENTENCES = 5
_VALUE_CHARACTERS = 56
_DETAILED_COLUMNS = 16
_ORDERED_ROWS = 60
_ORDER = "first|last|next|previous(?:ly)?|before|after|above|below|bottom|follow\\w*|preced\\w*|prior"


def table_names(paths: list[str]) -> dict[str, str]:
    """Each is named after its file or folder, which is how a question speaks of it."""
    names: dict[str, str] = {}
    for path in paths:
        parts = [part.split(".")[0] for part in PurePosixPath(path).parts]
        names[table_name(next((part for part in reversed(parts) if re.search(r"\w", part)), ""), names)] = path
    return names


async def view_of(database: OpenTables, question: Question, chosen: set[str]) -> View:
    """The tables in the `chosen` files, those linked to them, and any other that the question names."""
    view = View(database, await relations_of(database, question.english))
    view = replace(view, links=await find_links(view, question))
    kept = {name for name, table in view.tables.items() if chosen & {*table.files} or question.mentions(singular(name))}
    for _ in view.relations:
        kept |= {name for link in view.links if kept & {link.many, link.one} for name in (link.many, link.one)}
    relations = {name: with_file_columns(r, question) for name, r in view.relations.items() if name in kept}
    if len(relations) == 1:
        (relation,) = relations.values()
        return View(database, {"t": renamed(_numbered(relation, question), "t")})
    widest_first = dict(sorted(relations.items(), key=lambda pair: -len(view.routes(pair[0]))))
    return with_distinct_names(View(database, widest_first, [link for link in view.links if link.many in kept]))


def _numbered(relation: Relation, question: Question) -> Relation:
    """In a short table, what comes first or next is a matter of its order."""
    table = relation.table
    is_taken = any(column.name.lower() == ROW_NUMBER for column in table.columns)
    if table.row_count > _ORDERED_ROWS or not question.says(_ORDER) or relation.source.startswith("(") or is_taken:
        return relation
    number = label_column(ROW_NUMBER, []).model_copy(update={"kind": "number"})
    return Relation(
        table.model_copy(update={"columns": [number, *table.columns]}),
        f"(SELECT rowid + 1 AS {ROW_NUMBER}, * FROM {relation.source})",
        unstarred=relation.unstarred | {ROW_NUMBER},
    )


async def find_mentions(view: View, question: Question) -> Mentions:
    mentions: Mentions = {}
    asked = str(question)
    for column in (column for column in view.columns if column.kind == "text" and not column.problem):
        values, table = column.values, view.home(column)
        if column.name == FILE_COLUMN:
            continue
        if len(values) < column.distinct:
            name = identifier(column.name)
            held = f"SELECT DISTINCT {name} FROM {table} WHERE contains({literal(asked.lower())}, lower({name}))"
            values = [
                row[0] for row in (await view.query(f"{held} ORDER BY -length({name}) LIMIT 20", quiet=True)).rows
            ]
        known = mentions.setdefault(column.name, [])
        known.extend(str(v) for v in values if _is_mentioned(str(v), asked) and v not in known)
    return mentions


def _is_mentioned(value: str, question: str) -> bool:
    # A short value, such as IT or A, is also a common word.
    ending = "(?:e?s|en)?" if len(value) > 2 else ""
    return bool(value and re.search(rf"(?<![\w.]){re.escape(value)}{ending}(?!\w)", question, re.I * (len(value) > 2)))


async def describe(view: View, question: Question, mentions: Mentions) -> str:
    lines = []
    for name, table in view.tables.items():
        others = " and ".join(list(view.routes(name))[1:])
        lines.append(f"Table {name}, {table.row_count} rows{others and f', which also has the columns of {others}'}")
        for number, column in enumerate(view.columns_of(name)):
            if column.name == FILE_COLUMN and FILE_COLUMN in view.relations[name].unstarred:
                continue
            mentioned = mentions.get(column.name, [])
            if column.name == ROW_NUMBER and not column.distinct:
                detail = f"1 to {table.row_count}, in the table's order"
            elif number >= _DETAILED_COLUMNS and not mentioned and not question.mentions(column.name):
                detail = column.kind
            elif _holds_sentences(column, view) and not mentioned:
                detail = _listed(await _kinds_of_sentence(view, column, question), column)
            else:
                detail = _contents(column, mentioned)
            lines.append(f"{spelled(column.name)}: {detail}")
    return "\n".join(lines)


def _holds_sentences(column: Column, view: View) -> bool:
    is_long = all(len(str(value).split()) > 2 for value in column.values[:_SOME_SENTENCES])
    is_large = view.tables[view.home(column)].row_count > _ORDERED_ROWS and column.distinct > _SOME_SENTENCES
    return column.kind == "text" and not column.problem and is_large and is_long


async def _kinds_of_sentence(view: View, column: Column, question: Question) -> list[str]:
    """A few that between them have the commonest words, and the question's. The most frequent ones are all alike."""
    name = identifier(column.name)
    form = f"regexp_replace({name}, '[0-9]+', '', 'g')"
    query = f"SELECT min({name}), count(*) FROM {view.home(column)} GROUP BY {form} ORDER BY 2 DESC, 1 LIMIT 500"
    weights: Counter[str] = Counter()
    kinds: dict[str, set[str]] = {}
    for text, count in (await view.query(query, quiet=True)).rows:
        kinds[str(text or "")] = words = {word for word in plain_words(str(text or "")) if word.isalpha()}
        weights.update(dict.fromkeys(words, int(count or 0)))
    commonest = max(weights.values(), default=0)
    weights.update(dict.fromkeys((word for word in weights if len(word) > 3 and question.mentions(word)), commonest))
    chosen: list[str] = []
    while len(chosen) < _SOME_SENTENCES:
        best = max(kinds, key=lambda kind: sum(weights[word] for word in kinds[kind]))
        new = [weights.pop(word, 0) for word in kinds[best]]
        # One new word is only another value in a sentence that has been shown.
        if chosen and sum(map(bool, new)) < 2 and sum(new) <= commonest / 3:
            break
        chosen.append(best)
    return chosen


def _contents(column: Column, mentioned: list[str]) -> str:
    blanks = ", some NULL" if column.nulls else ""
    if column.kind == "date":
        return f"date, {column.min} to {column.max}{blanks}"
    if column.kind == "number" and column.distinct == 2 and (column.min, column.max) == (0, 1):
        return f"0 or 1{blanks}"
    if column.kind != "text":
        return f"{column.type if column.kind == 'other' else column.kind}{blanks}"
    values = list(dict.fromkeys([*mentioned, *map(str, column.values)]))
    is_all = column.distinct <= _ALL_VALUES and sum(map(len, values)) <= 120
    return _listed(values if is_all else values[: max(_SOME_VALUES, len(mentioned))], column) + blanks


def _listed(values: list[str], column: Column) -> str:
    shown = ", ".join(
        literal(textwrap.shorten(value, _VALUE_CHARACTERS, placeholder="") or value[:_VALUE_CHARACTERS])
        for value in values
    )
    return shown + ", ..." * (len(values) < column.distinct)
