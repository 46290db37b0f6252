"""Brings the saved values of formulas up to date after an edit."""

from collections import defaultdict
from collections.abc import Collection

from planloop_contracts.phrases import listed
from planloop_workspace.workbooks.book import Book, CellError, Scalar, Spot
from planloop_workspace.workbooks.calculation import Calculator
from planloop_workspace.workbooks.package import new_element
from planloop_workspace.workbooks.sheets import Cell
from planloop_workspace.workbooks.values import hold
from planloop_workspace.workbooks.writing import is_same

_BEFORE_CALCULATION_SETTINGS = ("{*}sheets", "{*}functionGroups", "{*}externalReferences", "{*}definedNames")


class Recalculation:
    """Works the new values out when it is made, and changes nothing until it is saved."""

    def __init__(self, book: Book, changed: Collection[Spot], stale: Collection[Cell]) -> None:
        self._book = book
        calculator = Calculator(book)
        moved = [at for at, cell in calculator.cells.items() if cell in stale]
        self.affected = dict.fromkeys([*moved, *calculator.dependents([*changed, *moved])])
        self._results = calculator.calculate(self.affected)

    def is_known(self, at: Spot) -> bool:
        return at not in self._results.failures

    def value(self, at: Spot) -> Scalar:
        if at in self._results.values:
            return self._results.values[at]
        return self._book.value(at.sheet.get(at.row, at.column)) if self.is_known(at) else None

    def save(self, only_moved: bool) -> list[str]:
        """Returns remarks. If cells were `only_moved`, a value that changes is worth one."""
        book = self._book
        failures: dict[str, list[Spot]] = defaultdict(list)
        errors, different = [], []
        for at in sorted(self.affected, key=lambda at: (at.sheet.name, at.row, at.column)):
            cell, value = at.sheet.cell(at.row, at.column), self.value(at)
            before = book.value(cell) if book.has_result(cell) else None
            if not self.is_known(at):
                failures[self._results.failures[at]] += [at] * bool(cell.formula)
            elif isinstance(value, CellError) and value != before:
                errors.append(f"{at} ({value.code})")
            elif only_moved and before is not None and not is_same(value, before):
                different.append(at)
            if cell.text is None or not self.is_known(at) or value != book.value(cell):
                hold(cell, value)
                cell.attributes = {key: text for key, text in (cell.attributes or {}).items() if key != "vm"} or None
                at.sheet.changed = True
        remarks = [
            f"{listed(cells)} will be calculated when the workbook is next opened: the formula {reason}."
            for reason, cells in list(failures.items())[:5]
            if cells
        ]
        if failures:
            _recalculate_on_opening(book)
        if errors:
            remarks.append(f"These formulas now give errors: {listed(errors)}.")
        if different:
            remarks.append(f"These formulas give other values now that the cells have moved: {listed(different)}.")
        return remarks


def _recalculate_on_opening(book: Book) -> None:
    if (settings := book.root.find("{*}calcPr")) is None:
        settings = new_element(book.root, "calcPr")
        list(book.root.iterchildren(*_BEFORE_CALCULATION_SETTINGS))[-1].addnext(settings)
    settings.set("fullCalcOnLoad", "1")
