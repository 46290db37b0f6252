"""What the model is told about tables before it writes a query."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from planloop_executor.tools.query_links import find_links, singular, with_distinct_names
from planloop_executor.tools.query_shapes import label_column, relations_of, renamed
from planloop_executor.tools.query_view import ROW_NUMBER, Relation, View
from planloop_executor.tools.questions import Question
from planloop_executor.tools.sql import OpenTables
from planloop_workspace.tables.model import FILE_COLUMN, Column
from planloop_workspace.tables.quoting import identifier, literal, spelled, table_name

Mentions = dict[str, list[str]]
"""For each text column, those of its values that the question holds."""
_ALL_VALUES = 8
_SOME_VALUES = 2
_SOME_SENTENCES = 5
_VALUE_CHARACTERS = 48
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
    relations = {name: _with_files_aside(r, question) for name, r in view.relations.items() if name in kept}
    if len(relations) == 1:
        (relation,) = relations.values()
        return View(database, {"t": renamed(_numbered(relation, question), "t")})
    widest_first = dict(sorted(relations.items(), key=lambda pair: -len(view.routes(pair[0]))))
    return with_distinct_names(View(database, widest_first, [link for link in view.links if link.many in kept]))


def _with_files_aside(relation: Relation, question: Question) -> Relation:
    is_wanted = question.says(r"source|file ?names?|(?:which|what) file|came from|name of (?:the|its|each) file")
    return relation if is_wanted else replace(relation, unstarred=frozenset({FILE_COLUMN}))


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
            files = view.tables[table].files
            stems = {path: PurePosixPath(path).name.split(".")[0] for path in files}
            found = [path for path in files if _is_mentioned(re.sub(r"[_-]", " ", stems[path]), asked)]
            mentions[column.name] = found if len(found) < min(len(files), _ALL_VALUES) else []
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
            mentioned = mentions.get(column.name, [])
            if column.name == ROW_NUMBER and not column.distinct:
                detail = f"1 to {table.row_count}, in the table's order"
            elif number >= _DETAILED_COLUMNS and not mentioned and not question.mentions(column.name):
                detail = column.kind
            elif _holds_sentences(column) and not mentioned:
                detail = _listed(await _kinds_of_sentence(view, column, question), column)
            else:
                detail = _contents(column, mentioned)
            lines.append(f"{spelled(column.name)}: {detail}")
    return "\n".join(lines)


def _holds_sentences(column: Column) -> bool:
    is_long = all(len(str(value).split()) > 2 for value in column.values[:_SOME_SENTENCES])
    return column.kind == "text" and not column.problem and column.distinct > _ORDERED_ROWS and is_long


async def _kinds_of_sentence(view: View, column: Column, question: Question) -> list[str]:
    """One for each way in which they begin, since the most frequent ones tend to be all alike."""
    name = identifier(column.name)
    opening = f"split(regexp_replace({name}, '[0-9]+', '', 'g'), ' ')[1:2]"
    query = f"SELECT min({name}) FROM {view.home(column)} GROUP BY {opening} ORDER BY count(*) DESC, 1 LIMIT 200"
    kinds = [str(row[0]) for row in (await view.query(query, quiet=True)).rows if row[0]]
    kinds.sort(key=lambda kind: -sum(question.mentions(word) for word in kind.split() if len(word) > 3))
    return kinds[:_SOME_SENTENCES]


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
    shown = ", ".join(literal(" ".join(value[:_VALUE_CHARACTERS].split())) for value in values)
    return shown + ", ..." * (len(values) < column.distinct)
