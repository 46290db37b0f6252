"""Tables of one shape, shown to the model as one table, since it gets a query across several of them wrong."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile

from planloop_executor.tools.sql import OpenTables, QueryResult
from planloop_workspace.tables.model import Column, Table
from planloop_workspace.tables.quoting import identifier, literal

_EARLIER_FIRST = r"(old|before|prev|last)|(jan)|(feb)|(mar)|(apr)|(may)|(jun)|(jul)|(aug)|(sep)|(oct)|(nov)|(dec)"
_EARLIER_FIRST += r"|(mon)|(tue)|(wed)|(thu)|(fri)|(sat)|(sun)|(spring)|(summer)|(autumn|fall)|(winter)"
_FALLS = re.compile(r"\b(?:drop|f[ae]ll|decreas|declin|shr[aiu]nk|down|los[st])", re.I)
_RISES = re.compile(r"\b(?:r[io]se|increas|gr[eo]w|gain|up\b|improv|jump)", re.I)
EITHER_OR = r"\b(?:more|less|fewer|higher|lower|bigger|larger|greater|cheaper)\b(?! or\b).*\bor\b"
_AS_WHOLES = re.compile(rf"{EITHER_OR}|\bwhich (?:file|table|of the two|of them|month|quarter|year|week)\b", re.I)


@dataclass(frozen=True)
class View:
    database: OpenTables
    tables: Mapping[str, Table]
    definition: str | None = None
    """The SELECT that makes `t`, unless the tables are shown as they are."""

    async def query(self, sql: str) -> QueryResult:
        return await self.database.query(self.in_full(sql))

    def in_full(self, sql: str) -> str:
        if self.definition is None:
            return sql
        return f"WITH t AS ({self.definition}) " + re.sub(r"^WITH\b", ",", sql, flags=re.I)


async def view_of(database: OpenTables, question: str) -> View:
    """Two versions of one list stand side by side, unless they are compared as wholes. Others are stacked."""
    tables = list(database.tables.values())
    if len(tables) < 2 or len({tuple((c.name, c.kind) for c in table.columns) for table in tables}) > 1:
        return View(database, database.tables)
    words = zip(*(table.name.split("_")[:-1] for table in tables), strict=False)
    shared = sum(len(word[0]) + 1 for word in takewhile(lambda word: len(set(word)) == 1, words))
    labelled = dict(
        sorted(((table.name[shared:], table) for table in tables), key=lambda pair: _age(pair[0], question))
    )
    if len(tables) == 2 and not _AS_WHOLES.search(question) and (key := await _shared_key(database, *tables)):
        return await _side_by_side(database, labelled, key)
    columns = [_label_column("file", list(labelled)), *map(_merged, *(table.columns for table in tables))]
    selects = [f"SELECT {literal(label)} AS file, * FROM {identifier(table.name)}" for label, table in labelled.items()]
    return _view(database, " UNION ALL ".join(selects), columns, sum(table.row_count for table in tables))


def _age(label: str, question: str) -> tuple[list[int], int, int]:
    """By its number, its word for a time, or else its place in the question."""
    word, numbers = re.match(_EARLIER_FIRST, label), [int(number) for number in re.findall(r"\d+", label)]
    return numbers, (word and word.lastindex) or 99, question.lower().find(label)


def change_hints(question: str, view: View) -> list[str]:
    """For the largest rise or fall between two versions, where a model muddles the sign."""
    names = [column.name for table in view.tables.values() for column in table.columns]
    changes = [name for name in names if name.endswith("_change")] if view.definition else []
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


async def _side_by_side(database: OpenTables, labelled: Mapping[str, Table], key: str) -> View:
    (early, first), (late, second) = labelled.items()
    name = identifier(key)
    joined = f"{identifier(first.name)} a FULL JOIN {identifier(second.name)} b ON a.{name} = b.{name}"
    selected: list[tuple[str, Column]] = []
    for one, other in zip(first.columns, second.columns, strict=True):
        a, b = f"a.{identifier(one.name)}", f"b.{identifier(one.name)}"
        differs = (await database.query(f"SELECT 1 FROM {joined} WHERE {a} <> {b} LIMIT 1")).rows
        if not differs and (one.kind != "number" or one.name == key):
            selected.append((f"coalesce({a}, {b})", _merged(one, other)))
            continue
        selected += [(a, _renamed(one, early)), (b, _renamed(other, late))]
        if one.kind == "number":
            selected.append((f"round({b} - {a}, 9)", _renamed(one, "change")))
    places = ["both", f"only {early}", f"only {late}"]
    both, in_first, in_second = map(literal, places)
    found_in = f"CASE WHEN b.{name} IS NULL THEN {in_first} WHEN a.{name} IS NULL THEN {in_second} ELSE {both} END"
    selected.append((found_in, _label_column("found_in", places)))
    definition = f"SELECT {', '.join(f'{sql} AS {identifier(column.name)}' for sql, column in selected)} FROM {joined}"
    return _view(database, definition, [column for _, column in selected], max(first.row_count, second.row_count))


def _view(database: OpenTables, definition: str, columns: list[Column], row_count: int) -> View:
    files = [name for table in database.tables.values() for name in table.files]
    return View(database, {"t": Table(name="t", files=files, row_count=row_count, columns=columns)}, definition)


def _merged(*columns: Column) -> Column:
    values = list(dict.fromkeys(value for column in columns for value in column.values))
    distinct = len(values) + sum(column.distinct - len(column.values) for column in columns)
    ends = sorted(str(end) for column in columns for end in (column.min, column.max) if end is not None)
    span = {"min": ends[0], "max": ends[-1]} if ends and columns[0].kind == "date" else {}
    return columns[0].model_copy(update={"values": values, "distinct": distinct, **span})


def _renamed(column: Column, suffix: str) -> Column:
    return column.model_copy(update={"name": f"{column.name}_{suffix}"})


def _label_column(name: str, labels: list[str]) -> Column:
    return Column(
        name=name, type="VARCHAR", kind="text", distinct=len(labels), nulls=0, min=None, max=None, values=[*labels]
    )
