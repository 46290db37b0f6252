"""Reads a large delimited file quickly: Python takes its first and last rows, and DuckDB all between.

That gives what reading it row by row gives only if each row between is plain data, so this checks that it is.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

import duckdb

from planloop_contracts.base import PlanloopError
from planloop_workspace.tables.delimited import lines_of, split_rows
from planloop_workspace.tables.layout import HEAD_ROWS, TAIL_ROWS, Layout
from planloop_workspace.tables.quoting import literal
from planloop_workspace.tables.source import Row, Source
from planloop_workspace.tables.staging import staged_name, unwrapped
from planloop_workspace.tables.totals import MAY_BE_TOTAL, SUMMED_ROWS, TOTAL

_FIRST_ROWS = SUMMED_ROWS + 2 * HEAD_ROWS
_LAST_LINES = 20 * TAIL_ROWS
_LAST_BYTES = 1_000_000
_USUAL_SPACES = " \t\n"
_RARE_SPACES = "\v\f\x1c\x1d\x1e\x1f\x85\u1680\u2028\u2029\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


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
    has_rare_spaces: bool = False
    has_quotes: bool = False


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
    separator, start = source.separator or "", next(pieces)
    lines = lines_of(start)
    head = list(itertools.islice(split_rows(source.name, lines, separator), _FIRST_ROWS))
    first_line = start.count("\n", 0, lines.tell()) + 1
    if len(head) < _FIRST_ROWS:
        return None
    ending = _write(itertools.chain([lines.read()], pieces), middle)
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
    cells = ", ".join(f"{_stripped(field, middle)} AS {field}" for field in fields)
    database.execute(
        f"CREATE TABLE {table} AS SELECT {cells}, {_extra_lines(fields, middle)} AS extra_lines "
        f"FROM read_csv({literal(str(middle.path))}, columns = {dict.fromkeys(fields, 'VARCHAR')}, "
        f"auto_detect = false, header = false, delim = {literal(separator)}, quote = '\"', escape = '\"', "
        "new_line = '\\n', strict_mode = true)"
    )
    [(row_count, extra_lines)] = database.execute(f"SELECT count(*), sum(extra_lines) FROM {table}").fetchall()
    if row_count + (extra_lines or 0) != middle.lines or not _is_all_data(database, table, fields, layout):
        return None
    return Bulk(layout, first_rows, _numbered(database, table, fields, first_line, bool(extra_lines)), last_rows)


def _write(pieces: Iterator[str], middle: _Middle) -> str:
    """Writes all but the last lines, which it returns. They start where no quote is open."""
    with middle.path.open("w+b") as file:
        for piece in pieces:
            middle.has_rare_spaces = middle.has_rare_spaces or any(space in piece for space in _RARE_SPACES)
            middle.has_quotes = middle.has_quotes or '"' in piece
            middle.lines += piece.count("\n")
            file.write(piece.encode())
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


def _stripped(cell: str, middle: _Middle) -> str:
    """SQL for a cell as Python strips it. Trimming is slow, and few cells need it."""
    spaces = literal(_USUAL_SPACES + _RARE_SPACES * middle.has_rare_spaces)
    is_padded = " OR ".join([f"{cell} < '!'", *(f"suffix({cell}, '{space}')" for space in _USUAL_SPACES)])
    trimmed = f"nullif(trim({cell}, {spaces}), '')"
    return trimmed if middle.has_rare_spaces else f"CASE WHEN {is_padded} THEN {trimmed} ELSE {cell} END"


def _extra_lines(fields: list[str], middle: _Middle) -> str:
    """SQL for the line ends within a row's cells. It is -1 million where a quote after spaces is read differently."""
    if not middle.has_quotes:
        return "0"
    return " + ".join(
        f"CASE WHEN {cell} ^@ ' ' AND ltrim({cell}) ^@ '\"' THEN -1000000 "
        f"WHEN contains({cell}, '\n') THEN strlen({cell}) - strlen(replace({cell}, '\n', '')) ELSE 0 END"
        for cell in fields
    )


def _is_all_data(database: duckdb.DuckDBPyConnection, table: str, fields: list[str], layout: Layout) -> bool:
    """DuckDB picks out each row that might be something else, and the layout judges those."""
    leading = fields[: max(2, min(layout.kinds, default=0) + 1)]
    is_sparse = " OR ".join(f"{field} IS NULL" for field in leading)
    every, few = (f"concat_ws(' ', {', '.join(some)})" for some in (fields, leading))
    words = f"lower(CASE WHEN {is_sparse} THEN {every} ELSE {few} END)"
    doubts = [
        f"CASE WHEN regexp_matches({words}, {literal(MAY_BE_TOTAL.pattern)}) "
        f"THEN regexp_matches({words}, {literal(f'(^|[^a-z])({TOTAL})([^a-z]|$)')}) END",
        " AND ".join(f"{field} IS NULL" for field in fields[: layout.edge + 1]),
        *(
            next(f"{field} = {literal(cell)}" for field, cell in zip(fields, cells, strict=True) if cell)
            for cells in layout.repeats
            if len(cells) == len(fields)
        ),
    ]
    cursor = database.execute(f"SELECT {', '.join(fields)} FROM {table} WHERE ({') OR ('.join(doubts)})")
    rows = itertools.chain.from_iterable(iter(lambda: cursor.fetchmany(2048), []))
    return all(layout.is_data_inside([cell or "" for cell in row]) for row in rows)


def _numbered(
    database: duckdb.DuckDBPyConnection, table: str, fields: list[str], first_line: int, has_long_rows: bool
) -> str:
    for field in fields:
        is_wrapped = f"{field} ^@ '=' OR {field} ^@ ''''"
        database.execute(f"UPDATE {table} SET {field} = {unwrapped(field, is_delimited=True)} WHERE {is_wrapped}")
    if not has_long_rows:
        return f"SELECT {first_line} + rowid AS place, {', '.join(fields)} FROM {table}"
    earlier = "sum(extra_lines) OVER (ROWS UNBOUNDED PRECEDING) - extra_lines"
    database.execute(
        f"CREATE TABLE {table}_numbered AS "
        f"SELECT ({first_line} + rowid + {earlier})::BIGINT AS place, {', '.join(fields)} FROM {table}"
    )
    database.execute(f"DROP TABLE {table}")
    return f"FROM {table}_numbered"
