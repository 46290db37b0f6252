"""Tables of one shape, shown to the model as one table, since it gets a query across several of them wrong."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile

from planloop_executor.tools.tables.query_view import Relation, View
from planloop_executor.tools.tables.sql import OpenTables
from planloop_workspace.tables.model import HIDDEN, PLACE, Column, Table
from planloop_workspace.tables.quoting import identifier, literal, table_name

FOUND_IN = "found_in"
"""The column that says which of two tables, side by side, has a row."""
_EARLIER_FIRST = r"(old|before|prev|last)|(jan)|(feb)|(mar)|(apr)|(may)|(jun)|(jul)|(aug)|(sep)|(oct)|(nov)|(dec)"
_EARLIER_FIRST += r"|(mon)|(tue)|(wed)|(thu)|(fri)|(sat)|(sun)|(spring)|(summer)|(autumn|fall)|(winter)"
_FALLS = re.compile(r"\b(?:drop|f[ae]ll|decreas|declin|shr[aiu]nk|down|los[st])", re.I)
_RISES = re.compile(r"\b(?:r[io]se|increas|gr[eo]w|gain|up\b|improv|jump)", re.I)
EITHER_OR = r"\b(?:more|less|fewer|higher|lower|bigger|larger|greater|cheaper)\b(?! or\b).*\bor\b"
_AS_WHOLES = re.compile(
    rf"{EITHER_OR}|\bwhich (?:file|table|of the two|of them|month|quarter|year|week)\b|\b(?:combine|merge|stack)", re.I
)


async def relations_of(database: OpenTables, question: str) -> dict[str, Relation]:
    shapes: dict[object, list[Table]] = {}
    for table in database.tables.values():
        shapes.setdefault(tuple((column.name, column.kind) for column in table.columns), []).append(table)
    relations: dict[str, Relation] = {}
    for tables in shapes.values():
        name = tables[0].name
        relation = Relation(tables[0], _stored(tables[0]))
        if len(tables) > 1:
            relation = await _as_one(database, tables, question, may_pair=len(shapes) == 1)
            name = table_name(_shared_start(tables) or f"all_{name}", [*relations, *database.tables])
        relations[name] = renamed(relation, name)
    return relations


def renamed(relation: Relation, name: str) -> Relation:
    return replace(relation, table=relation.table.model_copy(update={"name": name}))


def _stored(table: Table) -> str:
    """With its schema, since the view gives the same name to another."""
    return f"main.{identifier(table.name)}"


def _shared_start(tables: list[Table]) -> str:
    words = zip(*(table.name.split("_")[:-1] for table in tables), strict=False)
    return "".join(f"{word[0]}_" for word in takewhile(lambda word: len(set(word)) == 1, words))


async def _as_one(database: OpenTables, tables: list[Table], question: str, *, may_pair: bool) -> Relation:
    """Two versions of one list stand side by side, unless they are compared as wholes. Others are stacked."""
    labels = ((table.name.removeprefix(_shared_start(tables)), table) for table in tables)
    labelled = dict(sorted(labels, key=lambda pair: _age(pair[0], question)))
    may_pair = may_pair and len(tables) == 2 and not _AS_WHOLES.search(question)
    if may_pair and (key := await _shared_key(database, *tables)):
        return await _side_by_side(database, labelled, key)
    label = "file" if all(column.name.lower() != "file" for column in tables[0].columns) else "from_file"
    columns = [label_column(label, list(labelled)), *map(_merged, *(table.columns for table in tables))]
    selects = [f"SELECT {literal(name)} AS {label}, * FROM {_stored(table)}" for name, table in labelled.items()]
    return _relation(tables, " UNION ALL ".join(selects), columns, sum(table.row_count for table in tables))


def _age(label: str, question: str) -> tuple[list[int], int, int]:
    """By its number, its word for a time, or else its place in the question."""
    word, numbers = re.match(_EARLIER_FIRST, label), [int(number) for number in re.findall(r"\d+", label)]
    return numbers, (word and word.lastindex) or 99, question.lower().find(label)


def change_hints(question: str, view: View) -> list[str]:
    """For the largest rise or fall between two versions, where a model muddles the sign."""
    names = [column.name for column in view.columns]
    changes = [name for name in names if name.endswith("_change")] if FOUND_IN in names else []
    falls, is_ranking = bool(_FALLS.search(question)), re.search(r"\b(?:most|biggest|largest|greatest)\b", question)
    if not changes or not is_ranking or falls == bool(_RISES.search(question)) or re.search("percent|%", question):
        return []
    return [f"Use no WHERE, and ORDER BY {' or '.join(changes)} {'ASC' if falls else 'DESC'} LIMIT 1."]


async def _shared_key(database: OpenTables, first: Table, second: Table) -> str | None:
    """A column that names each row of both tables, and mostly the same rows."""
    if any(column.problem for column in (*first.columns, *second.columns)):
        return None
    for one, other in zip(first.columns, second.columns, strict=True):
        is_name = one.kind == "text" or bool(re.search(r"(?:^|[\W_])(?:id|sku|code|no)$", one.name, re.I))
        if is_name and (one.distinct, other.distinct) == (first.row_count, second.row_count):
            both = f"{identifier(first.name)} JOIN {identifier(second.name)} USING ({identifier(one.name)})"
            [[count]] = (await database.query(f"SELECT count(*) FROM {both}")).rows
            if isinstance(count, int) and 2 * count >= min(first.row_count, second.row_count):
                return one.name
    return None


async def _side_by_side(database: OpenTables, labelled: Mapping[str, Table], key: str) -> Relation:
    (early, first), (late, second) = labelled.items()
    name = identifier(key)
    joined = f"{_stored(first)} a FULL JOIN {_stored(second)} b ON a.{name} = b.{name}"
    selected: list[tuple[str, Column]] = []
    for one, other in zip(first.columns, second.columns, strict=True):
        if one.name.startswith(HIDDEN):
            continue
        a, b = f"a.{identifier(one.name)}", f"b.{identifier(one.name)}"
        differs = (await database.query(f"SELECT 1 FROM {joined} WHERE {a} <> {b} LIMIT 1")).rows
        if not differs and (one.kind != "number" or one.name == key):
            selected.append((f"coalesce({a}, {b})", _merged(one, other)))
            continue
        selected += [(a, _suffixed(one, early)), (b, _suffixed(other, late))]
        if one.kind == "number":
            selected.append((f"round({b} - {a}, 9)", _suffixed(one, "change")))
    places = ["both", f"only {early}", f"only {late}"]
    both, in_first, in_second = map(literal, places)
    found_in = f"CASE WHEN b.{name} IS NULL THEN {in_first} WHEN a.{name} IS NULL THEN {in_second} ELSE {both} END"
    selected.append((found_in, label_column(FOUND_IN, places)))
    definition = f"SELECT {', '.join(f'{sql} AS {identifier(column.name)}' for sql, column in selected)} FROM {joined}"
    return _relation(
        [first, second], definition, [column for _, column in selected], max(first.row_count, second.row_count)
    )


def _relation(tables: list[Table], select: str, columns: list[Column], row_count: int) -> Relation:
    """Its rows come from several tables, so they have no one place."""
    files = list(dict.fromkeys(name for table in tables for name in table.files))
    shown = [column for column in columns if column.name != PLACE]
    return Relation(Table(name="t", files=files, row_count=row_count, columns=shown), f"({select})")


def _merged(*columns: Column) -> Column:
    values = list(dict.fromkeys(value for column in columns for value in column.values))
    distinct = len(values) + sum(column.distinct - len(column.values) for column in columns)
    ends = sorted(str(end) for column in columns for end in (column.min, column.max) if end is not None)
    span = {"min": ends[0], "max": ends[-1]} if ends and columns[0].kind == "date" else {}
    return columns[0].model_copy(update={"values": values, "distinct": distinct, **span})


def _suffixed(column: Column, suffix: str) -> Column:
    return column.model_copy(update={"name": f"{column.name}_{suffix}"})


def label_column(name: str, labels: list[str]) -> Column:
    return Column(
        name=name, type="VARCHAR", kind="text", distinct=len(labels), nulls=0, min=None, max=None, values=[*labels]
    )
