"""Saves a table in the format that its file's name asks for."""

import asyncio
import csv
import html
import io
import json
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import as_bytes
from planloop_contracts.files import check_workspace
from planloop_executor.tools.replies import NOT_IN_FILES
from planloop_runtime.worker.context import StepContext
from planloop_runtime.worker.tool import tool
from planloop_workspace.tables.cells import csv_text

Rows = list[list[str]]
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(\.\d+)?(e[-+]?\d{1,2})?")
_PREVIEW_ROWS = 20
_WIDEST_COLUMN = 60


@tool(effects="workspace")
async def save_table(step: StepContext, path: str, table: str, keyed: bool = False) -> str:
    """Saves CSV text as a CSV, TSV, Excel, JSON, Markdown, HTML or text file, by the path's extension."""
    if table.startswith(NOT_IN_FILES):
        return table
    header, *rows = rows_of(table)
    save(step, path, await asyncio.to_thread(_render, PurePosixPath(path).suffix.lower(), header, rows, keyed))
    shown = rows if len(rows) <= _PREVIEW_ROWS else [*rows[:3], ["..."]]
    return f"Saved {len(rows)} row{'s' * (len(rows) != 1)} to {path}\n{csv_text([header, *shown])}"


def save(step: StepContext, path: str, data: bytes) -> None:
    step.files.write(path, data)
    check_workspace(step.files.own, step.settings)


def rows_of(table: str) -> Rows:
    """The header first."""
    csv.field_size_limit(2**31 - 1)
    try:
        rows = [row for row in csv.reader(io.StringIO(table.strip("\n"), newline="")) if row]
    except csv.Error as error:
        raise PlanloopError("bad_table", f"table: not CSV text ({error})") from None
    if not rows:
        raise PlanloopError("empty_table", "table: it is empty; give CSV text with a header")
    if uneven := next((row for row in rows if len(row) != len(rows[0])), None):
        shown = csv_text([uneven])[:80]
        raise PlanloopError("bad_table", f"table: the header has {len(rows[0])} cells, unlike the row {shown!r}")
    return rows


def typed(rows: Rows) -> list[list[object]]:
    """A column becomes numbers or booleans only if all of it is, so that identifiers keep their zeros."""
    columns: list[list[object]] = []
    for cells in zip(*rows, strict=True):
        filled = list(filter(None, cells))
        is_json = all(map(_NUMBER.fullmatch, filled)) or set(filled) <= {"true", "false"}
        columns.append([(json.loads(cell) if is_json else cell) if cell else None for cell in cells])
    return [list(row) for row in zip(*columns, strict=True)]


def _render(suffix: str, header: list[str], rows: Rows, keyed: bool) -> bytes:
    match suffix:
        case ".xlsx":
            return _workbook(header, rows)
        case ".csv":
            text = csv_text([header, *rows])
        case ".txt" if len(header) == 1:
            text = "\n".join(row[0] for row in rows)
        case ".tsv" | ".txt":
            text = csv_text([header, *rows], "\t")
        case ".json":
            text = json.dumps(_document(header, typed(rows), keyed), ensure_ascii=False, indent=2)
        case ".jsonl" | ".ndjson":
            text = "\n".join(json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False) for row in typed(rows))
        case ".md":
            cells = (
                [" ".join(cell.split()).replace("|", "\\|") for cell in row]
                for row in (header, ["---"] * len(header), *rows)
            )
            text = "\n".join(f"| {' | '.join(row)} |" for row in cells)
        case ".html":
            tagged = [("th", header), *(("td", row) for row in rows)]
            lines = (f"<tr>{''.join(f'<{tag}>{html.escape(c)}</{tag}>' for c in row)}</tr>" for tag, row in tagged)
            text = "\n".join(['<meta charset="utf-8">', "<table>", *lines, "</table>"])
        case _:
            formats = ".csv, .tsv, .xlsx, .json, .jsonl, .md, .html or .txt"
            raise PlanloopError("bad_path", f"a table cannot be saved as {suffix!r}; end the path in {formats}")
    return as_bytes(f"{text}\n")


def _document(header: list[str], rows: list[list[object]], keyed: bool) -> object:
    records = [dict(zip(header, row, strict=True)) for row in rows]
    if keyed and len(rows) == 1:
        return records[0]
    if keyed and len(header) > 1 and len({str(row[0]) for row in rows}) == len(rows):
        return {
            str(key): rest[0] if len(rest) == 1 else dict(zip(header[1:], rest, strict=True)) for key, *rest in rows
        }
    return [row[0] for row in rows] if len(header) == 1 else records


def _workbook(header: list[str], rows: Rows) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.utils import get_column_letter

    book = Workbook()
    sheet = book.active
    table: list[Sequence[object]] = [header, *typed(rows)]
    for number, row in enumerate(table, 1):
        for place, value in enumerate(row, 1):
            cell = sheet.cell(number, place, ILLEGAL_CHARACTERS_RE.sub("", value) if isinstance(value, str) else value)
            if isinstance(value, str):
                cell.data_type = "s"  # Text that starts with = is no formula.
    for place, cells in enumerate(zip(header, *rows, strict=True), 1):
        sheet.column_dimensions[get_column_letter(place)].width = min(_WIDEST_COLUMN, max(map(len, cells)) + 2)
    sheet.freeze_panes = "A2"
    book.save(data := io.BytesIO())
    return data.getvalue()
