"""A table as a new file, in the format that its name asks for."""

import html
import json
from decimal import Decimal
from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_contracts.content import as_bytes
from planloop_workspace.editing.formula_guard import guarded
from planloop_workspace.editing.model import TypedTable
from planloop_workspace.editing.values import value_of, values_of
from planloop_workspace.tables.cells import csv_text
from planloop_workspace.tables.model import ResultKind

SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".ndjson", ".md", ".html", ".txt")


def new_file(name: str, table: TypedTable, keyed: bool = False, sheet: str | None = None) -> bytes:
    header, rows = table.columns, table.shown
    match suffix := PurePosixPath(name).suffix.lower():
        case ".xlsx":
            from planloop_workspace.workbooks.new import new_workbook

            return new_workbook(header, values_of(table), sheet or "Sheet")
        case ".txt" if len(header) == 1:
            text = "\n".join(row[0] for row in rows)
        case ".csv" | ".tsv" | ".txt":
            text = csv_text((map(guarded, row) for row in (header, *rows)), "," if suffix == ".csv" else "\t")
        case ".json":
            text = json.dumps(_document(_keys(header), _json_rows(table), keyed), ensure_ascii=False, indent=2)
        case ".jsonl" | ".ndjson":
            records = (dict(zip(_keys(header), row, strict=True)) for row in _json_rows(table))
            text = "\n".join(json.dumps(record, ensure_ascii=False) for record in records)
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
            formats = f"{', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}"
            raise PlanloopError("bad_path", f"a table cannot be saved as {suffix!r}; end the path in {formats}")
    return as_bytes(f"{text}\n")


def _keys(header: list[str]) -> list[str]:
    """A join can give two columns one name, and an object would hold only the last."""
    keys: list[str] = []
    for name in header:
        copies = (f"{name}_{number}" for number in range(2, len(header) + 2))
        keys.append(next(copy for copy in copies if copy not in (*keys, *header)) if name in keys else name)
    return keys


def _json_rows(table: TypedTable) -> list[list[object]]:
    return [list(map(_json_value, row, table.kinds)) for row in table.rows]


def _json_value(text: str, kind: ResultKind) -> object:
    value = value_of(text, kind)
    if isinstance(value, Decimal):
        return float(value)
    return value if value is None or isinstance(value, int) else text


def _document(header: list[str], rows: list[list[object]], keyed: bool) -> object:
    records = [dict(zip(header, row, strict=True)) for row in rows]
    if keyed and len(rows) == 1:
        return records[0]
    if keyed and len(header) > 1 and len({str(row[0]) for row in rows}) == len(rows):
        return {
            str(key): rest[0] if len(rest) == 1 else dict(zip(header[1:], rest, strict=True)) for key, *rest in rows
        }
    return [row[0] for row in rows] if len(header) == 1 else records
