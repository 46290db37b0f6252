"""Every cell of a file, as text that differs where the values do. Titles and totals are cells like any other."""

import csv
import datetime
import io
import json
import re
import sqlite3
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from planloop_workspace.diffs.open_formulas import open_formulas
from planloop_workspace.tables.cells import cell_text
from planloop_workspace.tables.quoting import identifier

Place = tuple[int, int]
"""A row from 1, and a column from 0."""
_PASSES_FOR_A_VALUE = re.compile(r"[-+]?[\d.,:\- ]+%?|true|false|null")
_HEADER_ROWS = 30


@dataclass
class Sheet:
    rows: dict[int, Sequence[str]] = field(default_factory=dict)
    """By their numbers, with no empty ones. A formula's cell holds its saved result."""
    names: Sequence[str] | None = None
    """Set where the format names its columns, so that every row is data."""
    unit: str = "row"
    has_addresses: bool = False
    is_hidden: bool = False
    formulas: dict[Place, str] = field(default_factory=dict)
    formats: dict[Place, str] = field(default_factory=dict)

    def cell(self, row: int, column: int) -> str:
        cells = self.rows[row]
        return cells[column] if column < len(cells) else ""

    @cached_property
    def columns(self) -> list[int]:
        """Those that hold anything."""
        used = {column for cells in self.rows.values() for column, cell in enumerate(cells) if cell}
        return sorted(used | {column for _, column in self.formulas} | set(range(len(self.names or ()))))

    @cached_property
    def header_row(self) -> int | None:
        """The first row that is nearly full, if it holds words."""
        filled = {row: list(filter(None, cells)) for row, cells in islice(self.rows.items(), _HEADER_ROWS)}
        if self.names is not None or not filled:
            return None
        most = max(map(len, filled.values()))
        row = next(row for row, cells in filled.items() if 2 * len(cells) > most or not most)
        return None if all(map(_PASSES_FOR_A_VALUE.fullmatch, filled[row])) else row

    def heading(self, column: int) -> str:
        if self.names is not None:
            return self.names[column]
        return self.cell(self.header_row, column) if self.header_row else ""


def _text(value: object) -> str:
    """Text stands in quotes where it could be taken for a number or a date, or has spaces that would not show."""
    if isinstance(value, str) and value and (value != value.strip() or _PASSES_FOR_A_VALUE.fullmatch(value)):
        return f'"{value}"'
    return f"0x{value.hex()}" if isinstance(value, bytes) else cell_text(value)


def _numbered(rows: Iterable[Iterable[object]]) -> dict[int, Sequence[str]]:
    return {number: cells for number, row in enumerate(rows, 1) if any(cells := tuple(map(_text, row)))}


def delimited_sheets(text: str, separator: str) -> dict[str, Sheet]:
    csv.field_size_limit(2**31 - 1)
    rows = enumerate(csv.reader(io.StringIO(text, newline=""), delimiter=separator), 1)
    padded = ((number, [cell if cell == cell.strip() else f'"{cell}"' for cell in row]) for number, row in rows)
    return {"": Sheet({number: row for number, row in padded if any(row)})}


def _excel_sheets(data: bytes) -> dict[str, Sheet]:
    sheets: dict[str, Sheet] = {}
    for source in _worksheets(data, results=False):
        sheet = sheets[source.title] = Sheet(has_addresses=True, is_hidden=source.sheet_state != "visible")
        for number, cells in enumerate(source.iter_rows(), 1):
            if cells and (filled := [(c, cell) for c, cell in enumerate(cells) if cell.value not in (None, "")]):
                sheet.rows[number] = row = [""] * (filled[-1][0] + 1)
                for column, cell in filled:
                    if cell.data_type == "f":
                        formula = cell.value if isinstance(cell.value, str) else getattr(cell.value, "text", "")
                        sheet.formulas[number, column] = formula or "=TABLE()"
                    else:
                        row[column] = _shown(cell)
                    if cell.number_format != "General":
                        sheet.formats[number, column] = cell.number_format
    for source in _worksheets(data, results=True) if any(sheet.formulas for sheet in sheets.values()) else ():
        if (sheet := sheets[source.title]).formulas:
            for number, cells in enumerate(source.iter_rows(), 1):
                if cells and (kept := sheet.rows.get(number)):
                    sheet.rows[number] = [
                        _shown(cells[c]) if (number, c) in sheet.formulas else text for c, text in enumerate(kept)
                    ]
    return sheets


def _worksheets(data: bytes, results: bool) -> Iterator[Any]:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):
        for source in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=results).worksheets:
            # The stated size may be wrong, and every row would be padded to it.
            source.reset_dimensions()
            yield source


def _shown(cell: Any) -> str:
    if cell.data_type == "n" and cell.value is not None and cell.number_format.endswith("%"):
        return f"{cell_text(cell.value * 100.0)}%"
    if isinstance(cell.value, datetime.timedelta):
        minutes, seconds = divmod(round(cell.value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return _text(cell.value)


def _value_sheets(data: bytes) -> dict[str, Sheet]:
    """Of the workbooks that openpyxl does not read. Formulas show as their results."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    return {
        sheet.name: Sheet(
            _numbered(workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)),
            has_addresses=True,
            is_hidden=sheet.visible != SheetVisibleEnum.Visible,
        )
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
    }


def json_sheets(text: str, by_line: bool) -> dict[str, Sheet]:
    """A sheet for each list of objects, under its path, and one with the path of every other value."""
    texts = filter(str.strip, text.split("\n")) if by_line else [text]
    documents = [json.loads(each, parse_float=Decimal) for each in texts]
    sheets, others = {}, []
    for path, value in _leaves(documents if by_line else documents[0], ""):
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            records = [{key: _json_text(leaf) for key, leaf in _leaves(item, "")} for item in value]
            names = list(dict.fromkeys(key for record in records for key in record))
            rows = {number: [each.get(name, "") for name in names] for number, each in enumerate(records, 1)}
            sheets[path] = Sheet(dict(rows), names, "record")
        else:
            others.append([path, _json_text(value)])
    if sheets and others:
        sheets["(other values)"] = Sheet(dict(enumerate(others, 1)), ["key", "value"], "value")
    return sheets


def _leaves(value: object, path: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            step = json.dumps(key, ensure_ascii=False) if "." in key or not key else key
            yield from _leaves(inner, f"{path}.{step}" if path else step)
    else:
        yield path, value


def _json_text(value: object) -> str:
    return "null" if value is None else '""' if value == "" else _text(value)


def open_database(data: bytes) -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    database.text_factory = lambda text: text.decode(errors="replace")
    if data:
        # In memory, SQLite opens no database whose header asks for a write-ahead log.
        database.deserialize(data[:18] + b"\x01\x01" + data[20:])
    return database


def table_names(database: sqlite3.Connection) -> list[str]:
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage AND name NOT GLOB 'sqlite_*'"
    return [name for (name,) in database.execute(query)]


def database_sheets(data: bytes) -> dict[str, Sheet]:
    with closing(open_database(data)) as database:
        return {
            name: _selected(database.execute(f"SELECT * FROM {identifier(name)}")) for name in table_names(database)
        }


@contextmanager
def parquet_connection(data: bytes) -> Iterator[Any]:
    """A DuckDB connection in which the file is the table `t`."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        (path := Path(folder, "table.parquet")).write_bytes(data)
        database.read_parquet(str(path)).create_view("t")
        yield database


def parquet_sheets(data: bytes) -> dict[str, Sheet]:
    with parquet_connection(data) as database:
        return {"": _selected(database.execute("SELECT COLUMNS(*)::VARCHAR FROM t"), is_typed=False)}


def workbook_sheets(data: bytes) -> dict[str, Sheet]:
    parts = zipfile.ZipFile(io.BytesIO(data)).namelist() if data.startswith(b"PK") else []
    if "xl/workbook.xml" in parts:
        return _excel_sheets(data)
    sheets = _value_sheets(data)
    if "content.xml" in parts:
        for title, row, column, formula in open_formulas(zipfile.ZipFile(io.BytesIO(data)).read("content.xml")):
            sheets[title].formulas[row, column] = formula
            sheets[title].rows.setdefault(row, ())
        for sheet in sheets.values():
            sheet.rows = dict(sorted(sheet.rows.items()))
    return sheets


def _selected(cursor: Any, is_typed: bool = True) -> Sheet:
    text = _text if is_typed else cell_text
    rows = {number: tuple(map(text, row)) for number, row in enumerate(cursor.fetchall(), 1)}
    return Sheet(dict(rows), [column[0] for column in cursor.description])
