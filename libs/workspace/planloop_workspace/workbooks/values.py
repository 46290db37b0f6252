"""How a value is held in a cell, and the format and width that show it."""

import math
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from planloop_contracts.base import PlanloopError
from planloop_workspace.editing.model import Value
from planloop_workspace.workbooks.areas import address
from planloop_workspace.workbooks.book import CellError, Scalar
from planloop_workspace.workbooks.package import encoded
from planloop_workspace.workbooks.serials import serial
from planloop_workspace.workbooks.sheets import Cell

DATE, DATE_AND_TIME, TIME, DURATION = "yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "hh:mm:ss", "[h]:mm:ss"
TEXT, WHOLE_NUMBER = "@", "0"
FORMATS = (DATE, DATE_AND_TIME, TIME, DURATION, TEXT, WHOLE_NUMBER)
_TEMPORAL = {datetime: DATE_AND_TIME, date: DATE, time: TIME, timedelta: DURATION}
_LONGEST_TEXT = 32_767
_NARROWEST, _WIDEST = 9, 60


def scalar(value: Value, from_1904: bool) -> Scalar:
    """What a cell cannot hold exactly becomes text: a whole number of over 15 digits, or a day before its first."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, date | time | timedelta):
        days = serial(value, from_1904)
        return str(value) if days is None else days
    if not math.isfinite(Decimal(value)) or (not isinstance(value, float) and abs(Decimal(value)) >= 10**15):
        return None if isinstance(value, float) and math.isnan(value) else str(value)
    return float(value)


def put(cell: Cell, value: Value, from_1904: bool) -> None:
    hold(cell, None if value == "" else scalar(value, from_1904))


def hold(cell: Cell, value: Scalar) -> None:
    """Sets a cell's value, or the saved value of its formula."""
    cell.rich_text = None
    if isinstance(value, bool):
        cell.kind, cell.text = "b", str(int(value))
    elif isinstance(value, str):
        cell.kind, cell.text = "str" if cell.formula else "inlineStr", encoded(value)
    elif isinstance(value, CellError):
        cell.kind, cell.text = "e", value.code
    else:
        cell.kind, cell.text = "n", None if value is None else number_text(value)


def number_text(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")


def format_for(value: Value) -> str:
    """Empty where any format will do."""
    if isinstance(value, str):
        # Without it, Excel makes a formula of such text once somebody edits the cell.
        return TEXT if value.startswith("=") else ""
    if isinstance(value, int) and 10**11 <= abs(value) < 10**15:
        return WHOLE_NUMBER
    return _TEMPORAL.get(type(value), "")


def width_for(values: Iterable[Value]) -> int:
    longest = max((_length(value) for value in values if value is not None), default=0)
    return min(max(longest + 2, _NARROWEST), _WIDEST)


def _length(value: Value) -> int:
    if isinstance(value, str):
        return len(value) if value.isascii() else len(value) + sum(letter >= "\u2e80" for letter in value[:_WIDEST])
    return min(len(str(value)), 12) if isinstance(value, float) else len(_TEMPORAL.get(type(value)) or str(value))


def check_length(value: Value, row: int, column: int) -> None:
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        size = f"has {len(value):,} characters, and a cell holds {_LONGEST_TEXT:,}"
        raise PlanloopError("too_large", f"the text for cell {address(row, column)} {size}; save the table as .csv")
