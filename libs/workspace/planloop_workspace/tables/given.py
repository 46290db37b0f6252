"""Makes a DuckDB table of an earlier step's, with the types that it had."""

import json

import duckdb

from planloop_workspace.editing.model import TypedTable
from planloop_workspace.tables.model import Loaded
from planloop_workspace.tables.quoting import identifier

_TYPES = {"date": "DATE", "timestamp": "TIMESTAMP", "time": "TIME", "duration": "INTERVAL", "boolean": "BOOLEAN"}
_WHOLE_DIGITS = 18


def load_given(database: duckdb.DuckDBPyConnection, name: str, table: TypedTable) -> Loaded:
    selected = []
    for index, (column, kind) in enumerate(zip(table.columns, table.kinds, strict=True)):
        duck_type = _TYPES.get(kind, "VARCHAR")
        if kind == "number":
            cells = (row[index].removeprefix("-") for row in table.rows if row[index])
            duck_type = "BIGINT" if all(cell.isdigit() and len(cell) <= _WHOLE_DIGITS for cell in cells) else "DOUBLE"
        selected.append(f"nullif(cells[{index + 1}], '')::{duck_type} AS {identifier(column or f'column{index + 1}')}")
    rows = """SELECT unnest(from_json($1, '[["VARCHAR"]]')) AS cells"""
    database.execute(
        f"CREATE TABLE {identifier(name)} AS SELECT {', '.join(selected)} FROM ({rows})", [json.dumps(table.rows)]
    )
    return Loaded(part=name, files=[], remarks=[])
