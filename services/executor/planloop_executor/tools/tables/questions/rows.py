"""A table's rows for the model to read: all of a small one, or those that a question names."""

from collections.abc import Sequence

from planloop_executor.tools.tables.sql import OpenTables
from planloop_runtime.inference.tokens import estimate_tokens
from planloop_workspace.tables.cells import cell_text
from planloop_workspace.tables.model import Table
from planloop_workspace.tables.quoting import identifier, literal, spelled

ORDERED_ROWS = 300
"""In a list this short, a question may be about what comes first or next."""
_WHOLE_ROWS = 40
_NAMED_VALUES = 3
_ROWS_OF_A_VALUE = 3


async def whole_table(database: OpenTables, table: Table, tokens: int) -> str | None:
    if table.row_count > _WHOLE_ROWS or any(column.problem for column in table.columns):
        return None
    header = f"Table {table.name}: {', '.join(spelled(column.name) for column in table.columns)}"
    text = "\n".join([header, *await _lines(database, f"FROM {identifier(table.name)}")])
    return text if estimate_tokens(text) <= tokens else None


async def named_rows(database: OpenTables, table: Table, values: Sequence[tuple[str, str]], tokens: int) -> str:
    """The rows that have these values of these columns, where they are few. In a short list, their neighbours too."""
    if any(column.problem for column in table.columns):
        return ""
    name, found = identifier(table.name), set[int]()
    for column, value in values[:_NAMED_VALUES]:
        condition = f"{identifier(column)} = {literal(value)}"
        rows = await database.rows(f"SELECT rowid FROM {name} WHERE {condition} LIMIT {_ROWS_OF_A_VALUE + 1}")
        found |= {int(str(number)) for (number,) in rows if len(rows) <= _ROWS_OF_A_VALUE}
    beside = {number + step for number in found for step in (-1, 1) if table.row_count <= ORDERED_ROWS}
    for numbers in filter(None, (found | beside, found)):
        query = f"FROM {name} WHERE rowid IN ({', '.join(map(str, sorted(numbers)))}) ORDER BY rowid"
        header = "|".join(column.name for column in table.columns)
        text = "\n".join([f"Some of its {table.row_count} rows:", header, *await _lines(database, query)])
        if estimate_tokens(text) <= tokens:
            return text
    return ""


async def _lines(database: OpenTables, query: str) -> list[str]:
    return ["|".join(" ".join(cell_text(cell).split()) for cell in row) for row in await database.rows(query)]
