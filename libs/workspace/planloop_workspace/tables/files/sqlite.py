"""SQLite databases."""

import functools
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from planloop_contracts.base import PlanloopError
from planloop_workspace.tables.cells import csv_text, typed_texts
from planloop_workspace.tables.layout.blocks import several_tables
from planloop_workspace.tables.quoting import identifier
from planloop_workspace.tables.source import Lazy, Row, Source

_LISTING = (
    "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!' "
    "ORDER BY lower(name) <> 't', type, rowid"
)


def is_database(data: bytes) -> bool:
    return data.startswith(b"SQLite format 3\0")


def database_sources(name: str, data: bytes) -> list[Source]:
    """Its tables, then its views. One that needs an extension of SQLite is left out."""
    sources = []
    with _opened(name, data) as database:
        for (table,) in database.execute(_LISTING).fetchall():
            try:
                columns = [
                    column[0] for column in database.execute(f"SELECT * FROM {identifier(table)} LIMIT 0").description
                ]
            except sqlite3.OperationalError:
                continue
            sources.append(source := Source(name, "sqlite", [], "row", header=columns, part=table))
            source.rows = Lazy(functools.partial(_rows, source, data))
    if not sources:
        raise PlanloopError("empty_table", f"{name} is a SQLite database with no tables")
    if len(sources) > 1 and sources[0].part.lower() != "t":
        sources[0].remarks_as_first = [several_tables(name, [source.part for source in sources])]
    return sources


def database_text(data: bytes, name: str) -> str:
    """Each table as CSV, under its name."""
    tables = {each.part: [each.header or [], *(row for _, row in each.rows)] for each in database_sources(name, data)}
    return "\n".join(f"# {table}\n{csv_text(rows)}\n" for table, rows in tables.items())


def _rows(source: Source, data: bytes) -> Iterator[Row]:
    with _opened(source.name, data) as database:
        for number, row in enumerate(database.execute(f"SELECT * FROM {identifier(source.part)}"), 1):
            yield number, typed_texts([cell.hex() if isinstance(cell, bytes) else cell for cell in row], source.stored)


@contextmanager
def _opened(name: str, data: bytes) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            # These two bytes ask for a write-ahead log, which a database in memory cannot have.
            database.deserialize(
                data if data[18:20] == b"\1\1" else b"".join((data[:18], b"\1\1", memoryview(data)[20:]))
            )
            database.text_factory = lambda text: text.decode(errors="replace").replace("\0", "")
            yield database
    except sqlite3.DatabaseError as error:
        raise PlanloopError("bad_table", f"{name} does not open as a SQLite database ({error})") from None
