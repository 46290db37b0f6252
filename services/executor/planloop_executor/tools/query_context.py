"""What the model is told about tables before it writes a query."""

import re
from collections.abc import Iterator, Mapping
from itertools import combinations
from pathlib import PurePosixPath

from planloop_executor.tools.query_views import View
from planloop_workspace.tables.model import Column, Table
from planloop_workspace.tables.quoting import identifier, literal

Mentions = dict[str, list[str]]
"""For each text column, those of its values that the question holds."""
_ALL_VALUES = 8
_SOME_VALUES = 3
_DETAILED_COLUMNS = 16
_RESERVED = (
    r"all|and|as|asc|by|case|check|column|default|desc|end|from|group|in|limit|on|order|select|table|to|when|where"
)


def table_names(paths: list[str]) -> dict[str, str]:
    """A lone table is `t`. Several are named after their files, which is how a question speaks of them."""
    if len(paths) == 1:
        return {"t": paths[0]}
    names: dict[str, str] = {}
    for number, path in enumerate(paths, 1):
        name = re.sub(r"\W+", "_", PurePosixPath(path).stem.lower()).strip("_")
        name = f"t_{name}" if name[:1].isdigit() else name
        names[name if spelled(name) == name and name not in (*names, "t") else f"t{number}_{name}"] = path
    return names


def spelled(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and not re.fullmatch(_RESERVED, name, re.I)
    return name if is_plain else identifier(name)


async def find_mentions(view: View, question: str) -> Mentions:
    mentions: Mentions = {}
    for table in view.tables.values():
        for column in (column for column in table.columns if column.kind == "text" and not column.problem):
            values = column.values
            if len(values) < column.distinct:
                name = identifier(column.name)
                found = await view.query(
                    f"SELECT DISTINCT {name} FROM {identifier(table.name)} "
                    f"WHERE contains({literal(question.lower())}, lower({name})) ORDER BY length({name}) DESC LIMIT 20"
                )
                values = [row[0] for row in found.rows]
            mentions.setdefault(column.name, []).extend(str(v) for v in values if _is_mentioned(str(v), question))
    return mentions


def _is_mentioned(value: str, question: str) -> bool:
    # A short value, such as IT or A, is also a common word.
    return bool(value and re.search(rf"(?<!\w){re.escape(value)}(?:e?s)?(?!\w)", question, re.I * (len(value) > 2)))


def describe(tables: Mapping[str, Table], mentions: Mentions) -> str:
    lines = []
    for table in tables.values():
        lines.append(f"Table {table.name}, {table.row_count} rows")
        for number, column in enumerate(table.columns):
            mentioned = mentions.get(column.name, [])
            detail = _contents(column, mentioned) if number < _DETAILED_COLUMNS or mentioned else column.kind
            lines.append(f"{spelled(column.name)}: {detail}")
    return "\n".join([*lines, *(f"Join on {join}" for join in _joins(tables))])


def _contents(column: Column, mentioned: list[str]) -> str:
    blanks = ", some NULL" if column.nulls else ""
    if column.kind == "date":
        return f"date, {column.min} to {column.max}{blanks}"
    if column.kind == "number" and column.distinct == 2 and (column.min, column.max) == (0, 1):
        return f"0 or 1{blanks}"
    if column.kind != "text":
        return f"{column.type if column.kind == 'other' else column.kind}{blanks}"
    values = list(dict.fromkeys([*mentioned, *map(str, column.values)]))
    is_all = column.distinct <= _ALL_VALUES and sum(map(len, values)) <= 160
    shown = values if is_all else values[: max(_SOME_VALUES, len(mentioned))]
    return ", ".join(literal(value[:40]) for value in shown) + ", ..." * (len(shown) < column.distinct) + blanks


def _joins(tables: Mapping[str, Table]) -> Iterator[str]:
    """For each pair of tables, a column that names the rows of one, with its counterpart in the other."""
    for pair in combinations(tables.values(), 2):
        keys = (
            f"{many.name}.{spelled(column.name)} = {one.name}.{spelled(key.name)}"
            for many, one in (pair, pair[::-1])
            for key in one.columns
            for column in many.columns
            if key.distinct == one.row_count and key.kind == column.kind and _refers_to(column, key, one)
        )
        if join := next(keys, None):
            yield join


def _refers_to(column: Column, key: Column, one: Table) -> bool:
    name, key_name = (re.sub(r"[\W_]", "", each.name.lower()) for each in (column, key))
    if name == key_name:
        is_key = key.kind != "number" or bool(re.search(r"id$|no$|number|code|key|year", name))
        return is_key and name != "id"
    return name == one.name.removesuffix("s") + key_name or (
        key.kind == "text" and bool({*key.values} & {*column.values})
    )
