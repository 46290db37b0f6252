"""A file of any format as numbered rows of text."""

import csv
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from planloop_contracts.base import PlanloopError
from planloop_workspace.tables.cells import cell_text
from planloop_workspace.tables.formats import format_of, has_columns
from planloop_workspace.tables.forms import read_forms
from planloop_workspace.tables.logs import is_log, read_log
from planloop_workspace.tables.records import read_records
from planloop_workspace.tables.spreadsheets import Sheet, is_workbook, read_sheets
from planloop_workspace.text import decode

Row = tuple[int, list[str]]
"""Its place in the file, and its cells without padding."""

# A tie goes to the first: a comma is the likeliest of them to be part of a value.
_SEPARATORS = "\t;|,"
_NO_SEPARATOR = "\x1f"
_DECLARED = re.compile(r'"?sep=([^\r\n])"?[,;\t]*(\r\n?|\n)', re.IGNORECASE)
_ONE_NUMBER = re.compile(r"[^\w,]*[0-9][0-9.]*(,[0-9]+)*(\.[0-9]+)?[^\w,]*")
_RULE = re.compile(r"[-=+|:\s]*[-=]{3}[-=+|:\s]*")
_SAMPLE_CHARACTERS = 200_000
_END = "\0"


@dataclass
class Source:
    name: str
    rows: Iterator[Row]
    unit: str = "line"
    separator: str | None = None
    """None where the format has typed cells."""
    header: list[str] | None = None
    """Set where the format names its columns, so that every row is data."""
    remarks: list[str] = field(default_factory=list)


def open_source(name: str, data: bytes, legacy_encoding: str | None) -> Source:
    if is_workbook(data):
        return _workbook(name, data)
    text = text_of(name, data, legacy_encoding)
    if is_json(name, text):
        records, remarks = read_records(text, name)
        return from_records(name, list(enumerate(records, 1)), "record", remarks)
    is_text = format_of(name) is None or name.lower().endswith(".txt")
    if format_of(name) == "log" or (is_text and is_log(text)):
        fields, entries, remarks = read_log(text, name)
        return from_records(name, entries, "line", remarks, fields)
    if is_text and not has_columns(text) and (forms := read_forms(text)):
        return from_records(name, forms, "line")
    if re.match(r"\s*<(!doctype|html|\?xml|table)", text, re.IGNORECASE):
        raise PlanloopError("bad_table", f"{name} holds HTML or XML; save it as CSV or as an Excel workbook")
    if declared := _DECLARED.match(text):
        text = "\n" + text[declared.end() :]
    csv.field_size_limit(2**31 - 1)
    separator = declared[1] if declared else _find_separator(text[:_SAMPLE_CHARACTERS])
    return Source(name, _delimited(name, uniform(text).encode(), separator), separator=separator)


def text_of(name: str, data: bytes, legacy_encoding: str | None) -> str:
    return decode(data, name, legacy_encoding).lstrip("\ufeff").removesuffix("\x1a")


def is_json(name: str, text: str) -> bool:
    return format_of(name) == "json" or (format_of(name) == "log" and text.startswith('{"'))


def from_records(
    name: str,
    records: Sequence[tuple[int, Mapping[str, object]]],
    unit: str,
    remarks: Sequence[str] = (),
    fields: Sequence[str] = (),
) -> Source:
    keys = fields or list(dict.fromkeys(key for _, record in records for key in record))
    rows = ((number, [_typed(record.get(key)) for key in keys]) for number, record in records)
    header = [_typed(key.encode(errors="replace").decode()) for key in keys]
    return Source(name, rows, unit, header=header, remarks=list(remarks))


def sheet_sources(name: str, data: bytes) -> dict[str, Source]:
    """The sheets that hold a table, by their titles."""
    sheets = read_sheets(data, name)
    return {title: _sheet(f"{name} ({title})", rows) for title, rows in sheets.items() if _is_tabular(rows)}


def named_sheets(name: str, data: bytes, titles: Collection[str]) -> dict[str, Source]:
    sheets = read_sheets(data, name)
    return {title: _sheet(f"{name} ({title})", rows) for title, rows in sheets.items() if title in titles}


def _workbook(name: str, data: bytes) -> Source:
    sheets = read_sheets(data, name)
    title = next((title for title, rows in sheets.items() if _is_tabular(rows)), next(iter(sheets), ""))
    source = _sheet(name, sheets.get(title, []))
    if others := [repr(other) for other in sheets if other != title]:
        source.remarks.append(f"{name}: read the sheet {title!r}, and not {', '.join(others)}.")
    return source


def _is_tabular(rows: Sheet) -> bool:
    """A cover or a sheet of notes has nothing side by side."""
    return sum(sum(cell != "" for cell in row) > 1 for row in rows[:100]) > 1


def _sheet(name: str, rows: Sheet) -> Source:
    return Source(name, ((number, list(map(_typed, row))) for number, row in enumerate(rows, 1)), "row")


def uniform(text: str) -> str:
    """Text that looks the same compares the same."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ")


def _typed(value: object) -> str:
    text = uniform(cell_text(value)).strip()
    # A fourth decimal shows that 1.234 is not a thousand and more.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." and text[-3:].isdigit() else text


def _find_separator(sample: str) -> str:
    """The one that cuts the most rows into one number of cells. csv.Sniffer is misled by titles and decimal commas."""
    lines = [line for line in sample.splitlines()[:200] if line.strip()]
    if lines and "," not in lines[0] and all(map(_ONE_NUMBER.fullmatch, lines[1:])):
        return _NO_SEPARATOR

    def fit(separator: str) -> int:
        rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
        widths = [len(row) for row in itertools.islice(rows, 200) if "".join(row).strip()]
        counts = Counter(width for width in widths if width > 1)
        # Under a first line that it does not cut, it has to cut most others, or it is punctuation in a lone column.
        return max(counts.values()) if counts and (widths[0] > 1 or counts.total() >= max(2, len(widths) / 3)) else 0

    best = max(_SEPARATORS, key=fit)
    return best if fit(best) else _NO_SEPARATOR


def _delimited(name: str, data: bytes, separator: str) -> Iterator[Row]:
    # StringIO would take four bytes for each character. No text holds the closing mark, so it shows an open quote.
    lines = itertools.chain(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=None), [_END])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 1
    for cells in reader:
        if cells and cells[-1].endswith(_END):
            if cells != [_END]:
                raise PlanloopError("bad_table", f'{name}, line {number}: a quote (") opens and is never closed')
            return
        if not (number < 50 and cells and _RULE.fullmatch("".join(cells))):
            yield number, list(map(str.strip, cells))
        number = reader.line_num + 1
