"""Calculates a workbook's formulas, and says which of them cannot be calculated."""

import importlib.util
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from planloop_workspace.workbooks.areas import Area, Place, runs
from planloop_workspace.workbooks.book import Book, Scalar, Spot, opened
from planloop_workspace.workbooks.calculating.dependencies import dependents
from planloop_workspace.workbooks.calculating.engine import CannotCalculate, Engine
from planloop_workspace.workbooks.calculating.operands import Spelled, Speller
from planloop_workspace.workbooks.formulas import functions_in
from planloop_workspace.workbooks.sheets import Cell, Sheet


@dataclass
class Calculation:
    """By sheet name, then by row from 1 and column from 0."""

    values: dict[str, dict[Place, Scalar]] = field(default_factory=dict)
    """A date, a time or a duration is its serial number."""
    failures: dict[str, dict[Place, str]] = field(default_factory=dict)
    """Why each has no value, as the end of a sentence such as "The formula uses the function WEBSERVICE"."""


def calculate(data: bytes, name: str) -> Calculation:
    """Calculates the formulas that have no saved value. Those that have one are taken at their word."""
    with opened(data, name) as book:
        results = Calculator(book).calculate(())
    calculation = Calculation()
    for (sheet, row, column), value in results.values.items():
        calculation.values.setdefault(sheet.name, {})[row, column - 1] = value
    for (sheet, row, column), reason in results.failures.items():
        calculation.failures.setdefault(sheet.name, {})[row, column - 1] = reason
    return calculation


@dataclass
class Results:
    values: dict[Spot, Scalar] = field(default_factory=dict)
    failures: dict[Spot, str] = field(default_factory=dict)


class Calculator:
    """Holds the formulas as they are when it is made."""

    def __init__(self, book: Book) -> None:
        self._book = book
        self._speller = Speller(book)
        self.cells: dict[Spot, Cell] = {}
        self._formulas = {}
        self._arrays: dict[Spot, Area] = {}
        for sheet in book.sheets.values():
            for row, column, cell, formula in sheet.formulas():
                self.cells[at := Spot(sheet, row, column)] = cell
                self._formulas[at] = formula
                if cell.formula_attributes and cell.array:
                    self._arrays[at] = cell.array
        self._anchors = {
            Spot(at.sheet, *place): at
            for at, area in self._arrays.items()
            for place in area.places()
            if place != at[1:]
        }
        """The other cells that array formulas fill, each with the cell that holds its formula."""

    @cached_property
    def spelled(self) -> dict[Spot, Spelled]:
        return {at: self._speller.spell(formula, at) for at, formula in self._formulas.items()}

    def dependents(self, cells: Collection[Spot]) -> dict[Spot, Spot]:
        if not cells:
            return {}
        inputs = {at: spelled.inputs for at, spelled in self.spelled.items()}
        inputs |= {at: [(of.sheet, Area(*of[1:], *of[1:]))] for at, of in self._anchors.items()}
        return dependents(inputs, cells)

    def calculate(self, stale: Iterable[Spot]) -> Results:
        """Calculates these formulas, and those with no saved value."""
        unsaved = (at for at, cell in self.cells.items() if not self._book.has_result(cell))
        wanted = dict.fromkeys(at for at in (*stale, *unsaved) if at in self.cells)
        results = Results()
        if not wanted:
            return results
        try:
            self._run(wanted, results)
        except CannotCalculate as problem:
            results = Results({}, dict.fromkeys(wanted, str(problem)))
        for at, origin in self.dependents(results.failures).items():
            if self._anchors.get(at, at) in wanted and at not in results.failures:
                results.values.pop(at, None)
                results.failures[at] = f"depends on {origin}, which {results.failures[origin]}"
        return results

    def _run(self, wanted: Collection[Spot], results: Results) -> None:
        if not importlib.util.find_spec("formualizer"):
            raise CannotCalculate("needs the library Formualizer, which has no build for this system")
        engine = Engine(self._book)
        self._give_values(engine, wanted)
        results.failures |= self._give_formulas(engine, wanted)
        engine.run()
        sizes_checked = set()
        for at in wanted:
            if at in results.failures:
                continue
            spelled = self.spelled[at]
            area = self._arrays.get(at) or Area(at.row, at.column, at.row, at.column)
            try:
                shape = spelled.between, *[each.size for _, each in spelled.operands]
                if shape not in sizes_checked or functions_in(spelled.between):
                    if engine.filled(at) != area:
                        raise CannotCalculate("gives a list of values that does not fit its cells")
                    sizes_checked.add(shape)
                for place in area.places():
                    results.values[Spot(at.sheet, *place)] = engine.result(Spot(at.sheet, *place))
            except CannotCalculate as problem:
                results.values.pop(at, None)
                results.failures[at] = str(problem)

    def _give_formulas(self, engine: Engine, wanted: Collection[Spot]) -> dict[Spot, str]:
        """Returns those that cannot be given, with why."""
        failures = {}
        columns: dict[tuple[Sheet, int], dict[int, str]] = defaultdict(dict)
        for at in wanted:
            try:
                columns[at.sheet, at.column][at.row] = self._speller.text(self.spelled[at], at, at in self._arrays)
            except CannotCalculate as problem:
                failures[at] = str(problem)
        for (sheet, column), texts in columns.items():
            for top, bottom in runs(texts):
                failures |= engine.set_formulas(Spot(sheet, top, column), [texts[n] for n in range(top, bottom + 1)])
        return failures

    def _give_values(self, engine: Engine, wanted: Collection[Spot]) -> None:
        """Gives the saved values of the columns that the formulas read."""
        spans: dict[Sheet, set[tuple[int, int]]] = defaultdict(set)
        for at in wanted:
            for sheet, area in self.spelled[at].inputs:
                spans[sheet].add((area.left, area.right))
        for sheet, read in spans.items():
            columns: dict[int, dict[int, Cell]] = {c: {} for left, right in read for c in range(left, right + 1)}
            for row, column, cell in sheet.cells():
                if column in columns and cell.text is not None:
                    at = Spot(sheet, row, column)
                    if self._anchors.get(at, at) not in wanted:
                        columns[column][row] = cell
            for column, cells in columns.items():
                for top, bottom in runs(cells):
                    values = (self._book.value(cells[row]) for row in range(top, bottom + 1))
                    engine.set_values(Spot(sheet, top, column), values)
