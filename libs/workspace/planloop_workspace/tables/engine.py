"""A DuckDB database that loads users' tables, then shuts out the file system and answers queries."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path

import duckdb

from planloop_contracts.base import PlanloopError
from planloop_contracts.limits import Limits
from planloop_contracts.references import Code
from planloop_workspace.tables.binding import BoundQuery
from planloop_workspace.tables.cells import cell_text
from planloop_workspace.tables.load import load_sheets, load_tables
from planloop_workspace.tables.model import Cell, Column, Conventions, Kind, Remark, Result, ResultKind, Table
from planloop_workspace.tables.quoting import identifier
from planloop_workspace.tables.spreadsheets import sheet_titles
from planloop_workspace.tables.tidying import tidy

_ALL_VALUES = 30
_SOME_VALUES = 10
_READING = ("SELECT", "EXPLAIN", "MULTI")  # A PIVOT is the last: it creates a type first, which is rolled back.
_KINDS: dict[ResultKind, str] = {
    "number": r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)",
    "text": "VARCHAR",
    "date": "DATE",
    "timestamp": r"TIMESTAMP[\w ]*",
    "time": "TIME",
    "duration": "INTERVAL",
    "boolean": "BOOLEAN",
}
_BROAD_KINDS: dict[ResultKind, Kind] = {
    "number": "number",
    "text": "text",
    "date": "date",
    "timestamp": "date",
    "boolean": "boolean",
}
# Python's forms of these need a further package, or lose the difference between months and days.
_FETCHED_AS_TEXT = re.compile("TIME ZONE|INTERVAL")
_AS_TABLE = r'(?:\b(?:from|join|(?:un)?pivot|describe|summarize|table)|\bfrom\b[^;]*?,)\s*"?{}(?!\w)'
_USES_EVERY_COLUMN = re.compile(r"(\bselect|\bdistinct|[,.])\s*\*|^\s*(from|summarize|table)\b|\bcolumns\s*\(", re.I)


class Engine:
    def __init__(
        self,
        tables: Mapping[str, Mapping[str, Path]],
        conventions: Conventions,
        scratch: Path,
        memory_mib: int,
        for_questions: bool = False,
        sql: str = "",
    ) -> None:
        """`tables` holds each table's files: where each lies, by the name that the user knows.

        `for_questions` adds a table for each further sheet or nested list, and tidies values. The sheets that `sql`
        names become tables too.
        """
        self._database = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                # Past its share DuckDB spills to disk. The rest is for Python, and for what DuckDB does not count.
                "memory_limit": f"{memory_mib // 2}MiB",
                "temp_directory": str(scratch / "spill"),
                "threads": 2,
            }
        )
        self._database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        self._files: dict[str, list[str]] = {}
        self._remarks: dict[str, list[Remark]] = {}
        for name, files in tables.items():
            taken = {*tables, *self._files} if for_questions else None
            for table, remarks in load_tables(self._database, name, files, conventions, scratch, taken).items():
                self._files[table] = list(files)
                self._remarks[table] = tidy(self._database, table, remarks) if for_questions else remarks
        self._sheets: list[str] = []
        for files in tables.values() if sql else ():
            self._load_sheets(files, sql, conventions, scratch)
        self._database.execute("SET enable_external_access = false; SET lock_configuration = true")

    def _load_sheets(self, files: Mapping[str, Path], sql: str, conventions: Conventions, scratch: Path) -> None:
        titles = {title.lower(): title for path in files.values() for title in sheet_titles(path)}
        self._sheets += (title for lowered, title in titles.items() if lowered not in self._files)
        named = [title for title in self._sheets if re.search(_AS_TABLE.format(_pattern_of(title)), sql, re.I | re.S)]
        for title, remarks in load_sheets(self._database, named, files, conventions, scratch).items():
            self._files[title], self._remarks[title] = list(files), remarks

    def describe(self) -> list[Table]:
        return [self._describe_table(name) for name in self._files]

    def query(self, code: Code, limits: Limits) -> tuple[list[str], list[list[Cell]], list[str]]:
        result = self.typed_query(code, limits)
        return result.columns, result.rows, result.warnings

    def typed_query(self, code: Code, limits: Limits) -> Result:
        """Its rows, and the warnings that bear on them. No query changes what the next one sees."""
        bound = BoundQuery(code)
        warnings = self._warnings(bound.sql)
        tables = [table for table in self._files if _names(bound.sql, table)]
        failures: list[duckdb.Error] = []
        for parameters in bound.readings():
            self._database.begin()
            try:
                self._require_reading(bound.sql)
                return Result(*self._fetch(bound.sql, parameters, limits), warnings, tables)
            except duckdb.OutOfMemoryException:
                raise
            except duckdb.Error as error:
                failures.append(error)
                if not isinstance(error, duckdb.BinderException | duckdb.ConversionException):
                    break
            finally:
                self._database.rollback()
        causes = [remark.text for remark in self._column_remarks(bound.sql)]
        if self._sheets and isinstance(failures[0], duckdb.CatalogException | duckdb.BinderException):
            causes.append(f"Each sheet that holds anything is a table: {', '.join(map(identifier, self._sheets))}.")
        raise PlanloopError("sql_error", "\n".join([str(failures[0])[:1500], *causes]))

    def _require_reading(self, sql: str) -> None:
        statements = self._database.extract_statements(sql)
        if len(statements) != 1 or statements[0].type.name not in _READING:
            raise PlanloopError("sql_error", "the query must be one SELECT; it cannot change a table or a setting")

    def _column_remarks(self, sql: str) -> list[Remark]:
        """The remarks on columns that the query names."""
        return [
            remark
            for table, remarks in self._remarks.items()
            for remark in remarks
            if remark.column and _names(sql, table) and _names(sql, remark.column)
        ]

    def _warnings(self, sql: str) -> list[str]:
        named = self._column_remarks(sql)
        if blocker := next((remark for remark in named if remark.blocking), None):
            raise PlanloopError("ambiguous_table", blocker.text)
        every_column = _USES_EVERY_COLUMN.search(sql)
        return [
            f"{remark.text} Until then the column is text." if remark.blocking else remark.text
            for table, remarks in self._remarks.items()
            for remark in remarks
            if _names(sql, table) and (every_column or not remark.column or remark in named)
        ]

    def _fetch(
        self, sql: str, parameters: Sequence[object] = (), limits: Limits | None = None
    ) -> tuple[list[str], list[ResultKind], list[list[Cell]]]:
        cursor = self._database.execute(sql, parameters)
        columns = [column[0] for column in cursor.description]
        kinds = [_kind(str(column[1])) for column in cursor.description]
        if any(casts := ["::VARCHAR" * bool(_FETCHED_AS_TEXT.search(str(c[1]))) for c in cursor.description]):
            selected = ", ".join(f"#{number}{cast}" for number, cast in enumerate(casts, 1))
            inner = sql.rstrip("; \t\r\n")
            cursor = self._database.execute(f"SELECT {selected} FROM ({inner}\n)", parameters)
        rows: list[list[Cell]] = []
        size = 0
        while batch := [list(map(_cell, row)) for row in cursor.fetchmany(2048)]:
            rows += batch
            if limits:
                size += sum(len(str(cell)) + 1 for row in batch for cell in row if cell is not None) + len(batch) - 2
                limits.enforce("max_result_bytes", size, "the query's result so far")
        return columns, kinds, rows

    def _describe_table(self, name: str) -> Table:
        table = identifier(name)
        problems = {remark.column: remark.text for remark in self._remarks[name] if remark.blocking}
        [(row_count,)] = self._database.execute(f"SELECT count(*) FROM {table}").fetchall()
        columns = []
        for column, duck_type, *_ in self._database.execute(f"DESCRIBE {table}").fetchall():
            *_, rows = self._fetch(
                f"SELECT value, count(*) OVER (), sum(times) OVER (), min(value) OVER (), max(value) OVER () "
                f"FROM (SELECT {identifier(column)} AS value, count(*) AS times, min(rowid) AS place FROM {table} "
                f"WHERE {identifier(column)} IS NOT NULL GROUP BY 1) ORDER BY times DESC, place LIMIT {_ALL_VALUES}"
            )
            _, distinct, filled, least, greatest = rows[0] if rows else (None, 0, 0, None, None)
            assert isinstance(distinct, int) and isinstance(filled, int)
            columns.append(
                Column(
                    name=column,
                    type=duck_type,
                    kind=_BROAD_KINDS.get(_kind(duck_type), "other"),
                    distinct=distinct,
                    nulls=row_count - filled,
                    min=least,
                    max=greatest,
                    values=[row[0] for row in (rows if distinct <= _ALL_VALUES else rows[:_SOME_VALUES])],
                    problem=problems.get(column),
                )
            )
        return Table(name=name, files=self._files[name], row_count=row_count, columns=columns)


def _kind(duck_type: str) -> ResultKind:
    return next((kind for kind, types in _KINDS.items() if re.fullmatch(types, duck_type)), "other")


def _names(sql: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w']){_pattern_of(name)}(?![\w'])", sql, re.IGNORECASE))


def _pattern_of(name: str) -> str:
    return re.escape(identifier(name)[1:-1])


def _cell(value: object) -> Cell:
    if value is None or isinstance(value, int | float | str):
        return value
    text = cell_text(value)
    if isinstance(value, Decimal):
        if "." not in text:
            return int(text)
        if cell_text(float(text)) == text:
            return float(text)
    return text
