"""The rows of files as a DuckDB table of text, from which their types are found."""

import csv
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from uuid import uuid4

import duckdb

from planloop_workspace.tables.layout.rows import Layout
from planloop_workspace.tables.model import FILE_COLUMN, PLACE, Conventions, Remark
from planloop_workspace.tables.quoting import applied, identifier, literal
from planloop_workspace.tables.source import Row, Source, Stored
from planloop_workspace.tables.values.column import IS_MISSING, MISSING, TextColumn
from planloop_workspace.tables.values.inference import typed_columns

STAGING = "staging"
"""The attached database, in memory, that holds what is no longer needed once a table is made."""
_SAMPLE_VALUES = 50
_MAX_LOOKED_UP = 50_000
_MAX_ROW_BYTES = 16 * 1024 * 1024
_WIDE = "".join(map(chr, range(0xFF0C, 0xFF1A)))
_MISSING = re.compile(MISSING)


def staged_name() -> str:
    return f"{STAGING}.text_{uuid4().hex}"


def unwrapped(cell: str, *, is_delimited: bool) -> str:
    """SQL for a cell without what keeps a spreadsheet from changing it: `="007"`, or an apostrophe before `=1+1`.

    A number in full-width digits gets the usual ones.
    """
    formula = f"""WHEN {cell} ^@ '=' THEN regexp_replace({cell}, '^="(.*)"$', '\\1')"""
    guarded = f"WHEN {cell} ^@ '''' THEN regexp_replace({cell}, '^''([-=+@])', '\\1')" * is_delimited
    is_wide = f"{starts_wide(cell)} AND regexp_full_match({cell}, '[{_WIDE}]+')"
    wide = f"WHEN {is_wide} THEN translate({cell}, '{_WIDE}', ',-./0123456789')"
    return f"CASE {formula} {guarded} {wide} ELSE {cell} END"


def starts_wide(cell: str) -> str:
    """SQL for whether it starts as a number typed in full-width characters does."""
    return f"({cell} >= '{_WIDE[0]}' AND {cell} < '{chr(ord(_WIDE[-1]) + 1)}')"


class Batch:
    """Files that write their cells in one way, so that each is evidence for reading the others."""

    def __init__(self, database: duckdb.DuckDBPyConnection, scratch: Path, source: Source, layout: Layout) -> None:
        self._database = database
        self._path = scratch / f"{uuid4().hex}.csv"
        self._columns, self._unnamed, self._separator = layout.columns, layout.unnamed, source.separator
        self._fields = [f"c{number}" for number in range(len(layout.columns))]
        self._segments: list[str] = []
        self._files: list[str] = []
        self._places: list[str] = []
        self._stored: list[set[Stored]] = [set() for _ in layout.columns]

    def add_rows(self, rows: Iterable[Row]) -> None:
        """Copies them to plain CSV, which DuckDB reads fast."""
        # JSON can hold half a character, which DuckDB cannot.
        with self._path.open("a", encoding="utf-8", errors="replace", newline="") as copy:
            file = len(self._files)
            csv.writer(copy).writerows((file, place, *cells) for place, cells in rows)

    def add_select(self, select: str) -> None:
        """Rows that DuckDB holds already, as `place`, `c0`, `c1` and so on."""
        self._flush()
        self._segments.append(f"SELECT {len(self._files)} AS file, * FROM ({select})")

    def end_file(self, source: Source) -> None:
        self._files.append(source.name)
        self._places.append(f"{source.name}, {source.unit}")
        for index, stored in enumerate(self._stored):
            stored |= source.stored.get(source.position(index), set())

    def typed_select(self, conventions: Conventions, *, stacked: bool, with_places: bool) -> tuple[str, list[Remark]]:
        self._flush()
        self._database.execute(f"CREATE VIEW {(raw := staged_name())} AS {' UNION ALL '.join(self._segments)}")
        columns = self._text_columns(raw)
        # A comma that separates cells is hardly ever the decimal mark as well.
        converted = typed_columns(columns, conventions, "." if self._separator in (",", None) else None)
        selected = [f"{_typed(column, converted, stacked)} AS {identifier(column.name)}" for column in columns]
        if stacked:
            selected.append(f"[{', '.join(map(literal, self._files))}][text_row.file + 1] AS {FILE_COLUMN}")
        if with_places:
            selected.append(f"text_row.place AS {PLACE}")
        remarks = [remark for column in columns for remark in column.remarks]
        return f"SELECT {', '.join(selected)} FROM {raw} AS text_row", remarks

    def _flush(self) -> None:
        if not self._path.exists():
            return
        types = {"file": "INTEGER", "place": "BIGINT"} | dict.fromkeys(self._fields, "VARCHAR")
        cells = [f"{unwrapped(each, is_delimited=bool(self._separator))} AS {each}" for each in self._fields]
        self._database.execute(
            f"CREATE TABLE {(table := staged_name())} AS SELECT file, place, {', '.join(cells)} "
            f"FROM read_csv({literal(str(self._path))}, columns = {types}, auto_detect = false, header = false, "
            f"delim = ',', quote = '\"', escape = '\"', new_line = '\\r\\n', parallel = false, "
            f"max_line_size = {min(_MAX_ROW_BYTES, self._path.stat().st_size + 1024)})"
        )
        self._path.unlink()
        self._segments.append(f"FROM {table}")

    def _text_columns(self, raw: str) -> list[TextColumn]:
        """Apart from those with no name and no values."""
        database = self._database
        [(row_count,)] = database.execute(f"SELECT count(*) FROM {raw}").fetchall()
        head = database.execute(f"SELECT {', '.join(self._fields)} FROM {raw} LIMIT {_SAMPLE_VALUES}").fetchall()
        columns = []
        for number, (field_name, name) in enumerate(zip(self._fields, self._columns, strict=True)):
            column = TextColumn(database, raw, field_name, name, self._places, row_count, self._stored[number])
            column.sample = [row[number] for row in head if row[number] and not _MISSING.fullmatch(row[number])]
            if len(column.sample) < len(head) / 2:
                later = f"FROM (SELECT {field_name} AS v FROM {raw}) WHERE NOT {IS_MISSING} LIMIT {_SAMPLE_VALUES}"
                column.sample = [value for (value,) in database.execute(later).fetchall()]
            if column.sample or name not in self._unnamed or len(self._unnamed) == len(self._fields) == 1:
                columns.append(column)
        return columns


def _typed(column: TextColumn, converted: Mapping[str, str], stacked: bool) -> str:
    cell = f"text_row.{column.field_name}"
    if (sql := converted.get(column.name)) is None:
        # With no values it has no type, and must not turn the same column of another file into text.
        return "NULL" if stacked and not column.sample and not column.first("true") else cell
    if column.first_missing:
        sql = f"CASE WHEN NOT {IS_MISSING} THEN {sql} END"
    return ("regexp" in sql and _looked_up(column, sql, cell)) or applied(sql, cell)


def _looked_up(column: TextColumn, sql: str, cell: str) -> str | None:
    """In a long column of few values, converts each value once. A join would lose the order of the rows."""
    database, values = column.database, f"FROM {column.distinct} WHERE v IS NOT NULL"
    if not column.distinct or database.execute(f"SELECT count(*) {values}").fetchall()[0][0] > _MAX_LOOKED_UP:
        return None
    kind, variable = staged_name(), f"typed_{uuid4().hex}"
    database.execute(f"CREATE TYPE {kind} AS ENUM (SELECT v {values})")
    database.execute(f"SET VARIABLE {variable} = (SELECT list({sql} ORDER BY enum_code(v::{kind})) {values})")
    return f"getvariable('{variable}')[enum_code({cell}::{kind})::BIGINT + 1]"
