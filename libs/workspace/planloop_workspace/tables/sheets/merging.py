"""Gives each row the value of a cell that is merged over it."""

import bisect
import re

from planloop_workspace.tables.layout.header import cell_kind
from planloop_workspace.tables.sheets.model import Sheet
from planloop_workspace.workbooks.areas import Area

_NAMES_A_LABEL = re.compile(
    r"(?i)(?<![a-z])(id|no|nr|num|number|code|ref|zip|year|jahr|month|week|quarter|room|floor|grade|level)\b|#"
)
_NAMES_A_RATE = re.compile(r"(?i)(?<![a-z])(unit|rate|per|each|age)\b|^price\b")


def fill_merged(sheet: Sheet) -> list[Area]:
    """Returns the areas that it left alone because they hold an amount, which would then be added up twice."""
    numbers = sorted(sheet.rows)
    first_column = min((next(i for i, cell in enumerate(cells) if cell) for cells in sheet.rows.values()), default=0)
    headings: dict[int, str] = {}
    amounts = []
    for area in sheet.merged:
        column = area.left - 1
        text = sheet.text(area.top, column)
        covered = numbers[bisect.bisect(numbers, area.top) : bisect.bisect(numbers, area.bottom)]
        if not text or not covered:
            continue
        if cell_kind(text) == "number":
            if column not in headings:
                above = (sheet.text(row, column) for row in reversed(numbers[: bisect.bisect(numbers, area.top)]))
                headings[column] = next((cell for cell in above if cell_kind(cell) == "text"), "")
            if not _holds_for_each_row(text, headings[column], column == first_column):
                amounts.append(area)
                continue
        for row in covered:
            sheet.put(row, column, text)
    return amounts


def _holds_for_each_row(number: str, heading: str, is_first: bool) -> bool:
    is_code = bool(re.fullmatch(r"0\d+|\+[\d -]{7,}|\d+(?:[-/:]\d+)+", number))
    is_rate = number.endswith("%") or bool(_NAMES_A_RATE.search(heading))
    return is_first or is_code or is_rate or bool(_NAMES_A_LABEL.search(heading) and number.isdigit())
