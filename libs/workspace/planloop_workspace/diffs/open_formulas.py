"""The formulas of an OpenDocument workbook, in Excel's notation."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_REFERENCE = re.compile(
    r"\"[^\"]*\"|\[\$?(?P<sheet>'(?:[^']|'')+'|[^.\]]*)\.(?P<first>[^:\]]+)(?::[^\]]*\.(?P<last>[^\]]+))?\]"
)


def open_formulas(content: bytes) -> Iterator[tuple[str, int, int, str]]:
    """Each with its sheet, its row from 1 and its column from 0. `content` is the file's content.xml."""
    for table in ElementTree.fromstring(content).iter(f"{_TABLE}table"):
        number = 1
        for row in table.iter(f"{_TABLE}table-row"):
            column = 0
            for cell in row:
                if formula := cell.get(f"{_TABLE}formula"):
                    text = _REFERENCE.sub(_as_in_excel, formula[formula.find("=") :])
                    yield table.get(f"{_TABLE}name", ""), number, column, text
                column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            number += int(row.get(f"{_TABLE}number-rows-repeated", 1))


def _as_in_excel(found: re.Match[str]) -> str:
    if not found["first"]:
        return found[0]
    return f"{found['sheet']}!" * bool(found["sheet"]) + ":".join(filter(None, found.group("first", "last")))
