"""A file's tables with the place of every row and column, for those who change or compare them."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb

from planloop_workspace.tables.formats import Format, format_of
from planloop_workspace.tables.layout import Layout
from planloop_workspace.tables.load import load_source
from planloop_workspace.tables.model import PLACE, Conventions, Remark
from planloop_workspace.tables.parts import open_parts
from planloop_workspace.tables.sources import Source, open_source, sheet_sources
from planloop_workspace.tables.spreadsheets import is_workbook
from planloop_workspace.tables.tidying import tidy

Value = bool | int | float | Decimal | str | datetime | date | time | timedelta | None


@dataclass(frozen=True)
class FileTable:
    part: str
    """The table's name in a query, or "" where it is only known as `t`."""
    sheet: str | None
    format: Format
    separator: str | None
    """Set for delimited text. With one column it is a character that the file does not hold."""
    columns: list[str]
    positions: list[int]
    """Each column's place in the file's grid, from 0."""
    header_rows: list[int]
    places: list[int]
    """Each data row's first line, sheet row or record number, from 1."""
    skipped: dict[int, list[str]]
    """The rows that hold something and are not data (titles, totals and notes), with their cells by position."""
    texts: list[list[str]]
    values: list[list[Value]]
    remarks: list[Remark]
    strayed: dict[int, list[Value]]
    """For each column that a few stray cells kept as text: its other cells typed, and the strays as text."""

    def readings(self, index: int) -> list[Value]:
        """A column's cells, each typed if it can be."""
        return self.strayed.get(index) or [row[index] for row in self.values]


def read_tables(
    name: str, data: bytes, conventions: Conventions, scratch: Path, *, lines: bool = False, tidied: bool = False
) -> list[FileTable]:
    """Every table of the file, read and typed as `sql` does it, with the one that it calls `t` first.

    With `lines`, a plain text is a line a row. With `tidied`, the values are those that a question sees.
    """
    sheets = sheet_sources(name, data) if is_workbook(data) else {}
    sources: dict[str, Source] = sheets or {"": open_source(name, data, conventions.legacy_encoding)}
    if lines and not sheets and format_of(name) != "json":
        sources = open_parts(name, data, conventions.legacy_encoding, alone=True)
    tables = []
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute("SET TimeZone = 'UTC'")
        for part, source in sources.items():
            rows = list(source.rows)
            source.rows = iter(rows)
            if not (loaded := load_source(database, "t", source, conventions, scratch)):
                continue
            layout, remarks = loaded
            if tidied:
                remarks = tidy(database, "t", remarks)
            cursor = database.execute(f"FROM t ORDER BY {PLACE}")
            columns = [column[0] for column in cursor.description[:-1]]
            typed = cursor.fetchall()
            database.execute("DROP TABLE t")
            source.rows = iter(rows)
            positions = [layout.columns.index(column) for column in columns]
            tables.append(
                FileTable(
                    part=part,
                    sheet=part or None,
                    format="spreadsheet" if part else "delimited" if source.separator else format_of(name) or "log",
                    separator=source.separator,
                    columns=columns,
                    positions=positions,
                    header_rows=layout.header_rows,
                    places=[row[-1] for row in typed],
                    skipped=layout.skipped,
                    texts=[[cells[position] for position in positions] for _, cells in Layout(source).data()],
                    values=[list(row[:-1]) for row in typed],
                    remarks=remarks,
                    strayed={},
                )
            )
    return tables
