"""OpenDocument spreadsheets."""

import re

from planloop_workspace.tables.sheets.model import Sheet
from planloop_workspace.tables.sheets.number_formats import GENERAL, NumberFormat, parse_format
from planloop_workspace.workbooks.areas import Area
from planloop_workspace.workbooks.package import Element, Package, tag_of

_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_ERROR = re.compile(r"#[A-Z/0]+[!?]?|Err:\d+")
_CODE = re.compile(r"[A-Za-z]*[- ]?\d[-\d ]*")


def read_ods(package: Package) -> list[Sheet]:
    root = package.tree("content.xml")
    hidden = {
        attributes_of(properties.getparent())["name"]
        for properties in root.iterfind("{*}automatic-styles/{*}style/{*}table-properties")
        if attributes_of(properties).get("display") == "false"
    }
    sheets = []
    for table in root.iterfind("{*}body/{*}spreadsheet/{*}table"):
        about = attributes_of(table)
        sheets.append(sheet := Sheet(about.get("name", ""), about.get("style-name") in hidden))
        number = 1
        for row in table.iter("{*}table-row"):
            about = attributes_of(row)
            copies = int(about.get("number-rows-repeated", 1))
            for copy in range(copies if any(map(len, row)) else 0):
                _put_row(sheet, number + copy, row)
                if about.get("visibility", "visible") != "visible":
                    sheet.hidden_rows.add(number + copy)
            number += copies
    return sheets


def _put_row(sheet: Sheet, row: int, element: Element) -> None:
    column = 0
    for cell in element.iterchildren("{*}table-cell", "{*}covered-table-cell"):
        about = attributes_of(cell)
        copies = int(about.get("number-columns-repeated", 1))
        for copy in range(copies if len(cell) or "value-type" in about else 0):
            _put(sheet, row, column + copy, about, "\n".join(map(_text, cell.iterchildren("{*}p"))))
        down, across = (int(about.get(f"number-{way}-spanned", 1)) for way in ("rows", "columns"))
        if down * across > 1:
            sheet.merged.append(Area(row, column + 1, row + down - 1, column + across))
        column += copies


def _put(sheet: Sheet, row: int, column: int, about: dict[str, str], shown: str) -> None:
    kind = about.get("value-type")
    if kind == "error" or ("formula" in about and _ERROR.fullmatch(shown)):
        sheet.put_error(row, column, shown)
    elif kind in ("float", "percentage", "currency"):
        value = float(about["value"])
        digits = re.sub(r"\D", "", shown)
        if (
            _CODE.fullmatch(shown)
            and int(digits) == value
            and re.search(r"^0.|\d-|^[A-Za-z]", shown)
            and kind == "float"
        ):
            sheet.put(row, column, shown)
        else:
            symbol = re.sub(r"[-\d\s.,'()\u2212]", "", shown)
            look = parse_format("0%" if kind == "percentage" else f'"{symbol}"0.0') if symbol else GENERAL
            sheet.put_number(row, column, value, look)
    elif kind == "time" and (parts := _DURATION.fullmatch(about["time-value"])):
        days = sum(float(part or 0) / size for part, size in zip(parts.groups()[1:], (1, 24, 1440, 86400), strict=True))
        sheet.put_number(row, column, -days if parts[1] else days, NumberFormat("clock" if days < 1 else "duration"))
    elif kind == "date":
        sheet.put(row, column, about["date-value"].replace("T", " ").removesuffix(" 00:00:00"))
    else:
        sheet.put(row, column, about.get("boolean-value") or shown or about.get("string-value", ""))


def _text(element: Element) -> str:
    spacing = {"s": " " * int(attributes_of(element).get("c", 1)), "tab": "\t", "line-break": "\n"}
    inner = "".join(_text(child) + (child.tail or "") for child in element)
    return spacing.get(tag_of(element)) or (element.text or "") + inner


def attributes_of(element: Element) -> dict[str, str]:
    """By their names without a namespace."""
    return {key.rpartition("}")[2]: value for key, value in element.items()}
