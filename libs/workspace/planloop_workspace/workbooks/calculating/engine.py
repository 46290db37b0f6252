"""The library that calculates formulas, Formualizer, with the functions that even out its differences from Excel."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from planloop_workspace.workbooks.areas import Area, address
from planloop_workspace.workbooks.book import Book, CellError, Scalar, Spot
from planloop_workspace.workbooks.formulas import plain_name, prefix_of

UNUSUAL = "is of a kind that only a spreadsheet program can calculate"
EMPTY_SHEET = "a sheet with no cells, whose name is too long for Excel"
_ERRORS = {"Div": "#DIV/0!", "Na": "#N/A", "Num": "#NUM!", "Ref": "#REF!", "Null": "#NULL!", "Value": "#VALUE!"}
_KINDS = {code: kind for kind, code in _ERRORS.items()}


class CannotCalculate(Exception):
    """Its text says why, as the end of a sentence about a formula."""


class Engine:
    def __init__(self, book: Book) -> None:
        self._book = _new_book(book.from_1904)
        self._book.register_function("FOR_EACH", functools.partial(_for_each, book.from_1904), min_args=3)
        self._book.register_function("AS_SHOWN", _as_shown, min_args=1, max_args=1)
        self._book.register_function("NEAR_ZERO", _near_zero, min_args=2, max_args=2)
        for name in (*(sheet.name for sheet in book.sheets.values()), EMPTY_SHEET):
            self._book.add_sheet(name)

    def set_values(self, top: Spot, values: Iterable[Scalar]) -> None:
        """Down a column."""
        rows = [
            [{"type": "Error", "kind": _KINDS.get(value.code, "Name")} if isinstance(value, CellError) else value]
            for value in values
        ]
        self._book.set_values_batch(top.sheet.name, top.row, top.column, rows)

    def set_formulas(self, top: Spot, texts: Sequence[str]) -> dict[Spot, str]:
        """Down a column, since one at a time takes quadratic time. Returns those that are refused, with why."""
        try:
            self._book.set_formulas_batch(top.sheet.name, top.row, top.column, [[text] for text in texts])
        except Exception as error:
            if len(texts) == 1:
                return {top: "depends on itself" if "#CIRC" in str(error) else UNUSUAL}
            half = len(texts) // 2
            middle = top._replace(row=top.row + half)
            return self.set_formulas(top, texts[:half]) | self.set_formulas(middle, texts[half:])
        return {}

    def run(self) -> None:
        try:
            self._book.evaluate_all()
        except Exception as error:
            raise CannotCalculate(f"is among formulas that could not be calculated ({error})") from None

    def filled(self, at: Spot) -> Area:
        """The cells that a formula's result takes."""
        own = Area(at.row, at.column, at.row, at.column)
        spill = self._book.inspect_cell(f"{prefix_of(at.sheet.name)}{own}", include_values=False).cell.spill
        return Area.parse(spill.extent.rpartition("!")[2]) if spill and spill.extent else own

    def result(self, at: Spot) -> Scalar:
        value = self._book.get_value(at.sheet.name, at.row, at.column)
        if isinstance(value, bool | str | float):
            return value
        if not isinstance(value, dict):
            return float(value or 0)
        if value["kind"] == "Circ":
            raise CannotCalculate("depends on itself")
        # #VALUE! is also what the library gives for text that Excel would read as a number or a date.
        if value["kind"] not in _ERRORS or value["kind"] == "Value":
            raise CannotCalculate(f"gives {_ERRORS.get(value['kind'], 'an error')} here, though it may not in Excel")
        return CellError(_ERRORS[value["kind"]])


def _as_shown(value: object) -> object:
    """Excel compares numbers, and turns them into text, at 15 digits, so that 0.1 + 0.2 is 0.3."""
    if isinstance(value, list):
        return [_as_shown(each) for each in value]
    return float(f"{value:.15g}") if isinstance(value, float) else value


def _near_zero(difference: object, part: object) -> object:
    """Excel makes a last subtraction of nearly equal numbers exactly 0."""
    if isinstance(difference, float) and isinstance(part, float) and abs(difference) < abs(part) * 2**-49:
        return 0.0
    return difference


def _for_each(from_1904: bool, function: str, positions: str, *arguments: Any) -> object:
    """Calculates a function for each value of the arguments at these positions, in a workbook of its own."""
    grids = [each if isinstance(each, list) else [[each]] for each in arguments]
    spread = {position: grids[position] for position in map(int, positions.split())}
    height, width = max(map(len, spread.values())), max(len(grid[0]) for grid in spread.values())
    book = _new_book(from_1904)
    for position, grid in enumerate(grids):
        book.add_sheet(f"Given{position}_")
        book.set_values_batch(f"Given{position}_", 1, 1, grid)

    def call(row: int, column: int) -> str:
        ranges = []
        for position, grid in enumerate(grids):
            rows, columns = len(grid), len(grid[0])
            cell = address(row if rows > 1 else 1, column if columns > 1 else 1)
            ranges.append(f"Given{position}_!{cell if position in spread else Area(1, 1, rows, columns)}")
        return f"={function}({','.join(ranges)})"

    rows, columns = range(1, height + 1), range(1, width + 1)
    book.add_sheet("Results")
    book.set_formulas_batch("Results", 1, 1, [[call(row, column) for column in columns] for row in rows])
    book.evaluate_all()
    results = [[book.get_value("Results", row, column) for column in columns] for row in rows]
    return results[0][0] if height == width == 1 else results


def _new_book(from_1904: bool = False) -> Any:
    import formualizer

    settings = formualizer.EvaluationConfig()
    settings.enable_parallel = False
    settings.date_system = "1904" if from_1904 else "1900"
    settings.cycle_detection = "runtime"
    mode = formualizer.WorkbookMode.Ephemeral
    book = formualizer.Workbook(config=formualizer.WorkbookConfig(mode=mode, eval_config=settings))
    book.set_temporal_egress("serial")
    return book


@functools.cache
def is_known(function: str) -> bool:
    book = _new_book()
    book.add_sheet("S")
    book.set_formula("S", 1, 1, f"={function}()")
    value = book.evaluate_cell("S", 1, 1)
    # CELL and INFO tell of the file and its formats, which the library is not given.
    return plain_name(function) not in ("CELL", "INFO") and not (isinstance(value, dict) and value["kind"] == "Name")
