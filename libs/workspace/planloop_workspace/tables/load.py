"""Loads files of one shape into one typed DuckDB table."""

import csv
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import duckdb

from planloop_contracts.base import PlanloopError
from planloop_workspace.tables.column import MISSING, TextColumn
from planloop_workspace.tables.formats import format_of
from planloop_workspace.tables.inference import typed_columns
from planloop_workspace.tables.layout import Layout
from planloop_workspace.tables.model import FILE_COLUMN, PLACE, Conventions, Remark
from planloop_workspace.tables.parts import open_parts
from planloop_workspace.tables.quoting import identifier, literal, table_name
from planloop_workspace.tables.sources import Source, named_sheets, open_source
from planloop_workspace.tables.spreadsheets import sheet_titles

_MAX_PARTS = 12
_SAMPLE_VALUES = 50
_MAX_FILE_REMARKS = 10
_MAX_ROW_BYTES = 16 * 1024 * 1024
_MISSING = re.compile(MISSING)
# How exports keep Excel from dropping the zeros of an identifier.
_TEXT_FORMULA = literal('^="(.*)"$')


@dataclass
class _Batch:
    """Files that write their cells in one way, so that each is evidence for reading the others."""

    path: Path
    columns: list[str]
    separator: str | None
    unnamed: set[str]
    files: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)

    def add(self, source: Source, layout: Layout) -> None:
        # JSON can hold half a character, which DuckDB cannot.
        with self.path.open("a", encoding="utf-8", errors="replace", newline="") as rows:
            file = len(self.files)
            csv.writer(rows).writerows((file, place, *cells) for place, cells in layout.data())
        self.files.append(source.name)
        self.places.append(f"{source.name}, {source.unit}")


@dataclass
class _Stack:
    """The rows of one table, from all of its files."""

    batches: dict[object, _Batch] = field(default_factory=dict)
    shapes: dict[str, set[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    with_places: bool = False
    by_record: set[str] = field(default_factory=set)
    """The files whose rows name their own fields, and leave out those for which they have no value."""


def load_tables(
    database: duckdb.DuckDBPyConnection,
    name: str,
    files: Mapping[str, Path],
    conventions: Conventions,
    scratch: Path,
    taken: Collection[str] | None = None,
) -> dict[str, list[Remark]]:
    """Creates the table, and returns what was skipped, assumed or left undecided.

    Given the names that are `taken`, it also makes a table of each further sheet or nested list.
    """
    parquet = {file: path for file, path in files.items() if format_of(file) == "parquet"}
    stacks: dict[str, _Stack] = {}
    for file, path in files.items():
        if file in parquet:
            stacks.setdefault("", _Stack()).shapes[file] = _parquet_columns(database, file, path)
            continue
        opening = (file, path.read_bytes(), conventions.legacy_encoding)
        parts = {"": open_source(*opening)} if taken is None else open_parts(*opening, alone=len(files) == 1)
        for part, source in parts.items():
            _gather(stacks.setdefault(part, _Stack(with_places=taken is not None)), source, scratch)
    if not any(stack.shapes for stack in stacks.values()):
        raise PlanloopError("empty_table", f"{', '.join(list(files)[:5])}: empty, with not even a header")
    tables: dict[str, list[Remark]] = {}
    for part, stack in [(part, stack) for part, stack in stacks.items() if stack.shapes][:_MAX_PARTS]:
        others = {*(taken or ()), *tables} - (set() if "" in stacks or name in tables else {name})
        table = table_name(part, others) if part else name
        tables[table] = _create(database, table, stack, {} if part else parquet, conventions, len(files) > 1)
    return tables


def load_sheets(
    database: duckdb.DuckDBPyConnection,
    titles: Collection[str],
    files: Mapping[str, Path],
    conventions: Conventions,
    scratch: Path,
) -> dict[str, list[Remark]]:
    """Creates a table for each of these sheets, under its title, from the workbooks that have it."""
    stacks: dict[str, _Stack] = {}
    for file, path in files.items():
        if set(titles) & set(sheet_titles(path)):
            for title, source in named_sheets(file, path.read_bytes(), titles).items():
                _gather(stacks.setdefault(title, _Stack()), source, scratch)
    filled = {title: stack for title, stack in stacks.items() if stack.shapes}
    return {title: _create(database, title, stack, {}, conventions, len(files) > 1) for title, stack in filled.items()}


def _create(
    database: duckdb.DuckDBPyConnection,
    name: str,
    stack: _Stack,
    parquet: Mapping[str, Path],
    conventions: Conventions,
    has_several_files: bool,
) -> list[Remark]:
    _require_one_shape(stack)
    batches, notes = list(stack.batches.values()), stack.notes
    if len(notes) > _MAX_FILE_REMARKS:
        notes[_MAX_FILE_REMARKS:] = [
            f"{len(notes) - _MAX_FILE_REMARKS:,} more such remarks on these files are left out."
        ]
    remarks = [Remark(text=note) for note in notes]

    stacked = has_several_files and not any(FILE_COLUMN in shape for shape in stack.shapes.values())
    selects = [
        f"SELECT *{f', {literal(file)} AS {FILE_COLUMN}' * stacked} FROM read_parquet({literal(str(path))})"
        for file, path in parquet.items()
    ]
    raw_tables = [identifier(f"{name} as text {number}") for number in range(len(batches))]
    for raw, batch in zip(raw_tables, batches, strict=True):
        columns = _load_text(database, raw, batch)
        selects.append(_typed_select(raw, batch, columns, conventions, stacked, stack.with_places))
        remarks += [remark for column in columns for remark in column.remarks]
    database.execute(f"CREATE TABLE {identifier(name)} AS {' UNION ALL BY NAME '.join(selects)}")
    for raw in raw_tables:
        database.execute(f"DROP TABLE {raw}")
    return remarks


def load_source(
    database: duckdb.DuckDBPyConnection, name: str, source: Source, conventions: Conventions, scratch: Path
) -> tuple[Layout, list[Remark]] | None:
    """Creates one table, with the column `PLACE`, unless the source is empty."""
    stack = _Stack(with_places=True)
    layout = _gather(stack, source, scratch)
    return (layout, _create(database, name, stack, {}, conventions, False)) if layout else None


def _gather(stack: _Stack, source: Source, scratch: Path) -> Layout | None:
    """Copies the data rows to plain CSV, which DuckDB reads fast, and notes the file's columns."""
    try:
        layout = Layout(source)
    except PlanloopError as error:
        if error.code != "empty_table":
            raise
        stack.notes.append(f"{error.message}.")
        return None
    fresh = _Batch(scratch / f"{uuid4().hex}.csv", layout.columns, source.separator, layout.unnamed)
    stack.batches.setdefault((source.separator, *layout.columns), fresh).add(source, layout)
    stack.shapes[source.name] = {column.lower() for column in layout.columns if column not in layout.unnamed}
    stack.notes += source.remarks
    if source.header:
        stack.by_record.add(source.name)
    return layout


def _parquet_columns(database: duckdb.DuckDBPyConnection, file: str, path: Path) -> set[str]:
    try:
        described = database.execute(f"DESCRIBE FROM read_parquet({literal(str(path))})").fetchall()
    except duckdb.Error:
        raise PlanloopError("bad_table", f"{file} is not a whole Parquet file; export it again") from None
    return {column.lower() for column, *_ in described}


def _require_one_shape(stack: _Stack) -> None:
    (first, expected), *others = stack.shapes.items()
    for file, columns in others:
        if columns != expected and not (columns & expected and {file, first} <= stack.by_record):
            raise PlanloopError(
                "bad_table",
                f"{first} and {file} cannot be stacked, since only one of them has "
                f"{', '.join(map(repr, sorted(columns ^ expected)[:5]))}; name one file, or narrow the glob",
            )


def _load_text(database: duckdb.DuckDBPyConnection, raw: str, batch: _Batch) -> list[TextColumn]:
    """Loads a batch as the table `raw`, and returns its columns, apart from those with no name and no values."""
    fields = [f"c{number}" for number in range(len(batch.columns))]
    types = {"file": "INTEGER", "place": "BIGINT"} | dict.fromkeys(fields, "VARCHAR")
    unwrapped = [
        f"CASE WHEN {f} ^@ '=' THEN regexp_replace({f}, {_TEXT_FORMULA}, '\\1') ELSE {f} END AS {f}" for f in fields
    ]
    database.execute(
        f"CREATE TABLE {raw} AS SELECT file, place, {', '.join(unwrapped)} "
        f"FROM read_csv({literal(str(batch.path))}, columns = {types}, auto_detect = false, header = false, "
        f"delim = ',', quote = '\"', escape = '\"', new_line = '\\r\\n', parallel = false, "
        f"max_line_size = {min(_MAX_ROW_BYTES, batch.path.stat().st_size + 1024)})"
    )
    batch.path.unlink()
    head = database.execute(f"SELECT {', '.join(fields)} FROM {raw} LIMIT {_SAMPLE_VALUES}").fetchall()
    columns = []
    for number, (field_name, name) in enumerate(zip(fields, batch.columns, strict=True)):
        sample = [row[number] for row in head if row[number] and not _MISSING.fullmatch(row[number])]
        column = TextColumn(database, raw, field_name, name, batch.places, sample)
        if len(sample) < len(head) / 2:
            later = f"SELECT v FROM (SELECT {column.value} AS v FROM {raw}) WHERE v IS NOT NULL LIMIT {_SAMPLE_VALUES}"
            column.sample = [value for (value,) in database.execute(later).fetchall()]
        if column.sample or name not in batch.unnamed or len(batch.unnamed) == len(fields) == 1:
            columns.append(column)
    return columns


def _typed_select(
    raw: str, batch: _Batch, columns: list[TextColumn], conventions: Conventions, stacked: bool, with_places: bool
) -> str:
    # A comma that separates cells is hardly ever the decimal mark as well.
    converted = typed_columns(columns, conventions, "." if batch.separator in (",", None) else None)
    cells = ", ".join(
        f"{column.value if column.name in converted else column.field_name} AS {column.field_name}"
        for column in columns
    )
    selected = [f"{_typed(column, converted, stacked)} AS {identifier(column.name)}" for column in columns]
    if stacked:
        selected.append(f"[{', '.join(map(literal, batch.files))}][text_row.file + 1] AS {FILE_COLUMN}")
    if with_places:
        selected.append(f"text_row.place AS {PLACE}")
    return f"SELECT {', '.join(selected)} FROM (SELECT file, place, {cells or 1} FROM {raw}) AS text_row"


def _typed(column: TextColumn, converted: Mapping[str, str], stacked: bool) -> str:
    cell = f"text_row.{column.field_name}"
    if column.name in converted:
        # The conversion speaks of `v`, outside its own string constants.
        return re.sub(r"'[^']*'|\bv\b", lambda found: cell if found[0] == "v" else found[0], converted[column.name])
    # With no values it has no type, and must not turn the same column of another file into text.
    return "NULL" if stacked and not column.sample and not column.first("true") else cell
