"""Reads a large delimited file quickly: Python takes its first and last rows, and DuckDB all between.

That gives what reading it row by row gives only if each row between is plain data, so this checks that it is.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

import duckdb

from planloop_contracts.base import PlanloopError
from planloop_workspace.tables.files.delimited import lines_of, split_rows
from planloop_workspace.tables.layout.rows import HEAD_ROWS, TAIL_ROWS, Layout
from planloop_workspace.tables.layout.totals import SUMMED_ROWS, TOTAL
from planloop_workspace.tables.loading.staging import staged_name, starts_wide, unwrapped
from planloop_workspace.tables.quoting import literal
from planloop_workspace.tables.source import Row, Source

_FIRST_ROWS = SUMMED_ROWS + 2 * HEAD_ROWS
_FIRST_PIECES = 16
_LAST_LINES = 20 * TAIL_ROWS
_LAST_BYTES = 1_000_000
_SPACES = "\t\v\f\x1c\x1d\x1e\x1f\x85\u1680\u2028\u2029\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


@dataclass(frozen=True)
class Bulk:
    layout: Layout
    first_rows: list[Row]
    select: str
    """The rows between, as `place`, `c0`, `c1` and so on."""
    last_rows: list[Row]


@dataclass
class _Middle:
    path: Path
    lines: int = 0
    spaces: str = ""
    """The kinds of white space that it holds, apart from spaces and line ends."""


def read_in_bulk(database: duckdb.DuckDBPyConnection, source: Source, scratch: Path) -> Bulk | None:
    """None for a file that has to be read row by row, which also finds the line of any fault."""
    if not source.pieces or not source.separator or not source.separator.isascii():
        return None
    middle, table = _Middle(scratch / f"{uuid4().hex}.csv"), staged_name()
    try:
        if bulk := _read(database, source, source.pieces(), middle, table):
            return bulk
    except (PlanloopError, duckdb.InvalidInputException):
        pass
    finally:
        middle.path.unlink(missing_ok=True)
    database.execute(f"DROP TABLE IF EXISTS {table}")
    return None


def _read(
    database: duckdb.DuckDBPyConnection, source: Source, pieces: Iterator[str], middle: _Middle, table: str
) -> Bulk | None:
    separator, start = source.separator or "", "".join(itertools.islice(pieces, _FIRST_PIECES))
    lines = lines_of(start)
    head = list(itertools.islice(split_rows(source.name, lines, separator), _FIRST_ROWS))
    first_line = start.count("\n", 0, lines.tell()) + 1
    if len(head) < _FIRST_ROWS:
        return None
    ending = _write(itertools.chain([lines.read()], pieces), middle, separator)
    tail = list(split_rows(source.name, lines_of(ending), separator, first_line + middle.lines))
    layout = Layout(replace(source, rows=[*head, *tail]))
    rows = list(layout.data())
    first_rows, last_rows = [row for row in rows if row[0] < first_line], [row for row in rows if row[0] >= first_line]
    width = len(layout.columns)
    # What a row is can depend on those just before it and, at the end, on those after it.
    is_long = len(first_rows) > SUMMED_ROWS + 1 and len(tail) > 2 * TAIL_ROWS
    if not (
        is_long
        and all(len(cells) == width and layout.is_data_inside(cells) for _, cells in (head[-1], *tail[: TAIL_ROWS + 1]))
    ):
        return None
    fields = [f"c{number}" for number in range(width)]
    database.execute(
        f"CREATE TABLE {table} AS "
        f"FROM read_csv({literal(str(middle.path))}, columns = {dict.fromkeys(fields, 'VARCHAR')}, "
        f"auto_detect = false, header = false, delim = {literal(separator)}, quote = '\"', escape = '\"', "
        "new_line = '\\n', strict_mode = true)"
    )
    middle.path.unlink()
    select = _cleaned(database, table, fields, middle, first_line)
    return (
        Bulk(layout, first_rows, select, last_rows)
        if select and _is_all_data(database, select, fields, layout)
        else None
    )


def _write(pieces: Iterator[str], middle: _Middle, separator: str) -> str:
    """Writes all but the last lines. Returns those, from outside quotes, or nothing if DuckDB would misread it."""
    # DuckDB joins "a" "b", and Python does not.
    second_quote = re.compile(f'"(?<![\\n{re.escape(separator)}]")(?<![^\\n{re.escape(separator)}]"") +"')
    with middle.path.open("w+b") as file:
        for piece in pieces:
            middle.spaces += "".join(space for space in _SPACES if space not in middle.spaces and space in piece)
            if '"' in piece and '" ' in piece and second_quote.search(piece):
                return ""
            middle.lines += (encoded := piece.encode()).count(b"\n")
            file.write(encoded)
        size = file.tell()
        file.seek(max(0, size - _LAST_BYTES))
        lines, ending = file.read().splitlines(keepends=True)[1:], b""
        for count, line in enumerate(reversed(lines)):
            ending = line + ending
            if count >= _LAST_LINES and not ending.count(b'"') % 2:
                break
        file.truncate(size - len(ending))
    middle.lines -= ending.count(b"\n")
    return ending.decode()


def _cleaned(
    database: duckdb.DuckDBPyConnection, table: str, fields: list[str], middle: _Middle, first_line: int
) -> str | None:
    """SQL for the rows with their lines, and their cells as Python gives them. None if it cuts them differently."""

    def has(condition: str) -> bool:
        return bool(database.execute(f"SELECT 1 FROM {table} WHERE {condition} LIMIT 1").fetchall())

    [(row_count,)] = database.execute(f"SELECT count(*) FROM {table}").fetchall()
    place, spaces = f"{first_line} + rowid", " " + middle.spaces
    if row_count != middle.lines:
        ends = " + ".join(
            f"coalesce(strlen({each}) - strlen(replace({each}, '\n', '')), 0)"
            for each in fields
            if has(f"contains({each}, '\n')")
        )
        if not ends or database.execute(f"SELECT count(*) + sum({ends}) FROM {table}").fetchall() != [(middle.lines,)]:
            return None  # It has empty lines.
        place, spaces = f"({place} + sum({ends}) OVER (ROWS UNBOUNDED PRECEDING) - ({ends}))::BIGINT", spaces + "\n"
    cells = []
    for field in fields:
        cell = field
        # Trimming is slow, and few columns need it. DuckDB knows each column's least value, so `<` costs nothing.
        starts = [f"{field} < '!'", *(f"prefix({field}, '{space}')" for space in spaces if space > "!")]
        if has(" OR ".join(starts)) or has(" OR ".join(f"suffix({field}, '{space}')" for space in spaces)):
            if has(f"""{field} ^@ ' ' AND ltrim({field}) ^@ '"'"""):
                return None
            cell = f"nullif(trim({field}, '{spaces}'), '')"
        if cell != field or any(map(has, (f"{field} ^@ '='", f"{field} ^@ ''''", starts_wide(field)))):
            cell = unwrapped(cell, is_delimited=True)
        cells.append(f"{cell} AS {field}")
    select = f"SELECT {place} AS place, {', '.join(cells)} FROM {table}"
    if "CASE" in select or row_count != middle.lines:
        database.execute(f"CREATE OR REPLACE TABLE {table} AS {select}")
        return f"FROM {table}"
    return select


def _is_all_data(database: duckdb.DuckDBPyConnection, select: str, fields: list[str], layout: Layout) -> bool:
    """DuckDB picks out each row that might be something else, and the layout judges those."""
    leading = fields[: max(2, min(layout.kinds, default=0) + 1)]
    is_sparse = " OR ".join(f"{field} IS NULL" for field in leading)
    every, few = (f"concat_ws(' ', {', '.join(some)})" for some in (fields, leading))
    words = f"CASE WHEN {is_sparse} THEN {every} ELSE {few} END"
    doubts = [
        f"regexp_matches({words}, {literal(f'(^|[^a-z])({TOTAL})([^a-z]|$)')}, 'i')",
        " AND ".join(f"{field} IS NULL" for field in fields[: layout.edge + 1]),
        *(
            next(f"{field} = {literal(cell)}" for field, cell in zip(fields, cells, strict=True) if cell)
            for cells in layout.repeats
            if len(cells) == len(fields)
        ),
    ]
    cursor = database.execute(f"SELECT {', '.join(fields)} FROM ({select}) WHERE ({') OR ('.join(doubts)})")
    rows = itertools.chain.from_iterable(iter(lambda: cursor.fetchmany(2048), []))
    return all(layout.is_data_inside([cell or "" for cell in row]) for row in rows)
