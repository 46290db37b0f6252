"""A table's cells as a spreadsheet program shows them, by their number formats."""

import io
import re
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal

from planloop_workspace.tables.located import FileTable
from planloop_workspace.tables.sheets.number_formats import parse_format

_TOKEN = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|[_*].|(?i:am/pm|d+|m+|y+|h+|s+)|[#0?][#0?,]*(?:\.[#0?]+)?|.')
_LOCAL_DATES = ("mm-dd-yy", "m/d/yy h:mm")
"""These stand for the reader's own way to write a date, which the file does not hold."""
_DATE_PARTS = {
    "d": "{0.day}",
    "dd": "{0:%d}",
    "ddd": "{0:%a}",
    "dddd": "{0:%A}",
    "yy": "{0:%y}",
    "yyyy": "{0:%Y}",
    "m": "{0.month}",
    "mm": "{0:%m}",
    "mmm": "{0:%b}",
    "mmmm": "{0:%B}",
}


def displayed_rows(name: str, data: bytes, table: FileTable) -> list[list[str]]:
    """A cell whose format is not a plain one for a number or a day stays as the table reader spells it."""
    rows = [[cell.strip() for cell in row] for row in table.texts]
    if not (table.sheet and name.lower().endswith((".xlsx", ".xlsm")) and data.startswith(b"PK") and rows):
        return rows
    import openpyxl

    sheet = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)[table.sheet]
    by_place = dict(zip(table.places, rows, strict=True))
    for place, cells in enumerate(sheet.iter_rows(1, max(table.places), 1, max(table.positions) + 1), 1):
        for index, position in enumerate(table.positions if place in by_place else ()):
            value, code, row = cells[position].value, cells[position].number_format, by_place[place]
            if isinstance(value, datetime):
                row[index] = _day(value, code) or row[index]
            elif row[index] and code and not isinstance(value, bool | str):
                # The reader has calculated a formula that was saved with no value.
                number = table.values[table.places.index(place)][index] if value is None and "%" not in code else value
                if isinstance(number, int | float | Decimal):
                    row[index] = _number(Decimal(str(number)), code) or row[index]
    return rows


def _literal(token: str) -> str:
    if token[0] == "[":
        return token[2:-1].partition("-")[0] if token[1] == "$" else ""
    return "" if token[0] in "_*" else token.strip('"').removeprefix("\\")


def _day(value: datetime, code: str) -> str | None:
    tokens = _TOKEN.findall(code.partition(";")[0])
    is_local = code in _LOCAL_DATES or "F800" in code.upper()
    if is_local or any(token[0].isalpha() and token.isascii() and token.lower() not in _DATE_PARTS for token in tokens):
        return None
    return "".join(_DATE_PARTS[t.lower()].format(value) if t.lower() in _DATE_PARTS else _literal(t) for t in tokens)


def _number(value: Decimal, code: str) -> str | None:
    sections = code.split(";")
    has_own_sign = value < 0 and len(sections) > 1
    tokens = _TOKEN.findall(sections[has_own_sign])
    masks = [token for token in tokens if token[0] in "#0?"]
    if len(masks) != 1 or masks[0].endswith(",") or parse_format(code).meaning not in ("number", "percent"):
        return None
    whole, _, fraction = masks[0].partition(".")
    scaled = abs(value) * (100 if "%" in tokens else 1)
    rounded = scaled.scaleb(len(fraction)).to_integral_value(ROUND_HALF_UP).scaleb(-len(fraction))
    digits, _, decimals = f"{rounded:{',' * (',' in whole)}.{len(fraction)}f}".partition(".")
    decimals = decimals.rstrip("0").ljust(fraction.count("0"), "0")
    figure = digits + f".{decimals}" * bool(decimals)
    sign = "-" * (value < 0 and not has_own_sign)
    return sign + "".join(figure if token is masks[0] else _literal(token) for token in tokens).strip()
