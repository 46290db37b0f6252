"""A file's tables with the place of every row and column, for those who change or compare them."""

from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb

from planloop_workspace.tables.database import connect
from planloop_workspace.tables.files.sources import open_sources
from planloop_workspace.tables.formats import Format
from planloop_workspace.tables.layout.rows import Layout
from planloop_workspace.tables.loading.load import Loader
from planloop_workspace.tables.loading.tidying import tidy
from planloop_workspace.tables.model import Conventions, Remark
from planloop_workspace.tables.parts import as_lines
from planloop_workspace.tables.source import Source
from planloop_workspace.tables.values.inference import strays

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
    sources = open_sources(name, data, conventions.legacy_encoding)
    if lines and (by_line := as_lines(sources[0], data, conventions.legacy_encoding)):
        sources = [by_line]
    with connect(scratch) as database:
        reader = _Reader(database, Loader(database, conventions, scratch), tidied)
        return [table for source in sources if (table := reader.read(source))]


@dataclass(frozen=True)
class _Reader:
    database: duckdb.DuckDBPyConnection
    loader: Loader
    tidied: bool

    def read(self, source: Source) -> FileTable | None:
        source = replace(source, rows=list(source.rows), pieces=None)
        if not (typed := self._typed(source)):
            return None
        layout, columns, rows, remarks = typed
        indexes = [layout.columns.index(column) for column in columns]
        texts = [
            [value if isinstance(value, str) else cells[index] for index, value in zip(indexes, row, strict=False)]
            for (_, cells), row in zip(Layout(source).data(), rows, strict=True)
        ]
        positions, values = list(map(source.position, indexes)), [list(row[:-1]) for row in rows]
        strayed, undecided = self._without_strays(source, columns, positions, texts, values)
        return FileTable(
            part=source.part,
            sheet=source.sheet,
            format=source.format,
            separator=source.separator,
            columns=columns,
            positions=positions,
            header_rows=layout.header_rows,
            places=[row[-1] for row in rows],
            skipped={place: _by_position(cells, source) for place, cells in layout.skipped.items()},
            texts=texts,
            values=values,
            remarks=[remark for remark in (*remarks, *undecided) if not remark.recast],
            strayed=strayed,
        )

    def _typed(self, source: Source) -> tuple[Layout, list[str], list[tuple[Any, ...]], list[Remark]] | None:
        """Each row ends with its place."""
        if not (layout := self.loader.load_source("t", source)):
            return None
        remarks = self.loader.contents.tables["t"].remarks
        if self.tidied:
            remarks = tidy(self.database, "t", remarks)
        cursor = self.database.execute("FROM t")
        columns, rows = [column[0] for column in cursor.description[:-1]], cursor.fetchall()
        self.database.execute("DROP TABLE t")
        return layout, columns, rows, remarks

    def _without_strays(
        self,
        source: Source,
        columns: list[str],
        positions: list[int],
        texts: list[list[str]],
        values: list[list[Value]],
    ) -> tuple[dict[int, list[Value]], list[Remark]]:
        """Types the table again with the stray cells left empty. The remarks are on what then has two readings."""
        odd = [
            strays(self.database, [value for row in values if isinstance(value := row[index], str)])
            for index in range(len(columns))
        ]
        if not any(odd):
            return {}, []
        rows = [
            (place, ["" if cell in cells else cell for cell, cells in zip(row, odd, strict=True)])
            for place, row in enumerate(texts, 1)
        ]
        again = self._typed(
            replace(source, rows=rows, header=columns, positions=positions, unit="row of data", oddities={})
        )
        assert again
        strayed: dict[int, list[Value]] = {
            index: [
                row[index] if row[index] in cells else typed[index] for row, typed in zip(texts, again[2], strict=True)
            ]
            for index, cells in enumerate(odd)
            if cells
        }
        named = {columns[index] for index in strayed}
        return strayed, [remark for remark in again[3] if remark.blocking and remark.column in named]


def _by_position(cells: list[str], source: Source) -> list[str]:
    placed = {source.position(index): cell for index, cell in enumerate(cells)}
    return [placed.get(position, "") for position in range(max(placed) + 1)]
