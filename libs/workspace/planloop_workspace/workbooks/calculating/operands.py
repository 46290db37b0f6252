"""Spells a formula out in plain ranges: its names, its references to tables, and the rows that a SUBTOTAL skips."""

import math
import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field

from planloop_workspace.workbooks.areas import MAX_COLUMN, MAX_ROW, Area
from planloop_workspace.workbooks.book import Book, Spot
from planloop_workspace.workbooks.calculating.engine import EMPTY_SHEET, CannotCalculate
from planloop_workspace.workbooks.calculating.templates import template
from planloop_workspace.workbooks.formulas import Formula, Name, Range, arguments_in, functions_in, prefix_of
from planloop_workspace.workbooks.package import is_on
from planloop_workspace.workbooks.sheets import Sheet

_EVERYWHERE = Area(1, 1, MAX_ROW, MAX_COLUMN)
_DEEPEST_NAME = 8
_MOST_OPERANDS = 4000
_MOST_FOR_EACH = 500_000
_CATCH_ERRORS = frozenset({"IFERROR", "ISERROR", "ISERR", "ISNUMBER"})
_CALCULATES = re.compile(r"[-+*/^]|VALUE\(", re.IGNORECASE)
_AMOUNT = re.compile(r"(?=.*\d)(?=.*[,$€£¥(])[-\d\s,.$€£¥()%]+")
_LITERAL = re.compile(r'"[^"]*"')
_CONVERTED = re.compile(r'VALUE\(\s*"([^"]*)"', re.IGNORECASE)
_ORDERS = re.compile("<(?!>)|(?<!<)>")
_SUBTOTALS = frozenset({"SUBTOTAL", "AGGREGATE"})
_MEASURES = frozenset({"ROW", "ROWS", "COLUMN", "COLUMNS"})


@dataclass(slots=True)
class Spelled:
    between: tuple[str, ...] = ("",)
    operands: list[tuple[Sheet, Area]] = field(default_factory=list)
    inputs: list[tuple[Sheet, Area]] = field(default_factory=list)
    """All that it may read, which is more than its operands where it works out an address."""
    problem: str = ""


class Speller:
    def __init__(self, book: Book) -> None:
        self._book = book
        self._skipped: dict[tuple[Sheet, bool, int, int], list[int]] = {}

    def spell(self, formula: Formula, at: Spot) -> Spelled:
        spelled, between = Spelled(), [""]
        self._add(formula, at, spelled, between, 0)
        spelled.between = tuple(between)
        spelled.inputs = spelled.operands
        functions = functions_in(spelled.between)
        if "INDIRECT" in functions:
            spelled.inputs = [(sheet, _EVERYWHERE) for sheet in self._book.sheets.values()]
        elif "OFFSET" in functions or any(text[:1] == ":" or text[-1:] == ":" for text in between):
            spelled.inputs = [(sheet, _EVERYWHERE) for sheet, _ in spelled.operands]
        elif functions & {"SUMIF", "AVERAGEIF"}:
            # They stretch the range to add up until it has the size of the range to test.
            height, width = max((area.size for _, area in spelled.operands), default=(1, 1))
            spelled.inputs = spelled.operands + [
                (sheet, Area(area.top, area.left, min(area.top + height - 1, MAX_ROW), area.left + width - 1))
                for (sheet, area), argument in zip(spelled.operands, arguments_in(spelled.between), strict=True)
                if argument.position == 2 and area.size < (height, width)
            ]
        return spelled

    def _add(self, formula: Formula, at: Spot, spelled: Spelled, between: list[str], depth: int) -> None:
        between[-1] += formula.between[0]
        for reference, after in zip(formula.references, formula.between[1:], strict=True):
            if isinstance(reference, Name):
                meant = self._book.meaning(reference, at.sheet)
                if reference.name.startswith("_xlpm."):
                    between[-1] += reference.name
                elif meant is None or depth > _DEEPEST_NAME or len(between) > _MOST_OPERANDS:
                    spelled.problem = f"uses the name {reference}, which the workbook does not define"
                else:
                    bare = meant.between == ("", "")
                    between[-1] += "" if bare else "("
                    self._add(meant.copied(at.row - 1, at.column - 1), at, spelled, between, depth + 1)
                    between[-1] += "" if bare else ")"
            elif areas := self._book.areas(reference, at):
                spelled.operands += areas
                between += [*[","] * (len(areas) - 1), ""]
            else:
                place = "another workbook" if isinstance(reference, Range) and "[" in reference.prefix else reference
                spelled.problem = f"refers to {place}"
            between[-1] += after

    def text(self, spelled: Spelled, at: Spot, is_array: bool) -> str:
        """The formula as the engine is to have it."""
        if spelled.problem:
            raise CannotCalculate(spelled.problem)
        shape = template(spelled.between, tuple([not area.is_cell for _, area in spelled.operands]), is_array)
        if shape.takes_each and sum(math.prod(area.size) for _, area in spelled.operands) > _MOST_FOR_EACH:
            raise CannotCalculate("works through too many cells one by one")
        self._check_texts(spelled)
        written = [_written(sheet, area, at) for sheet, area in spelled.operands]
        for number in shape.single:
            sheet, (top, left, bottom, right) = spelled.operands[number]
            row, column = top if top == bottom else at.row, left if left == right else at.column
            is_inside = top <= row <= bottom and left <= column <= right
            written[number] = _written(sheet, Area(row, column, row, column), at) if is_inside else "#VALUE!"
        if functions_in(spelled.between) & _MEASURES:
            # They do not read their cells, so ROWS(A$2:A2) in A2 does not depend on itself.
            for number, argument in enumerate(arguments_in(spelled.between)):
                if argument.function in _MEASURES and spelled.between[number + 1].startswith(")"):
                    written[number] = prefix_of(EMPTY_SHEET) + written[number].rpartition("!")[2]
        if functions_in(spelled.between) & _SUBTOTALS:
            self._skip_rows(spelled, at, written)
        return shape.text.format(*written)

    def _check_texts(self, spelled: Spelled) -> None:
        """Raises where the engine treats text otherwise than Excel does, and would give no error for it."""
        code = " ".join(spelled.between)
        bare = _LITERAL.sub("", code)
        # Excel reads text such as $1,200 as a number. The engine gives an error, which must not be caught.
        catches = functions_in(spelled.between) & _CATCH_ERRORS and _CALCULATES.search(code)
        orders, joins = _ORDERS.search(bare), "&" in bare or "CONCAT" in bare
        if not (catches or orders or joins):
            return
        cells = [self._book.value(sheet.get(area.top, area.left)) for sheet, area in spelled.operands if area.is_cell]
        texts = [cell for cell in cells if isinstance(cell, str)]
        if catches and any(map(_AMOUNT.fullmatch, [*texts, *_CONVERTED.findall(code)])):
            raise CannotCalculate("takes a number from text, which depends on the language of Excel")
        if orders and any(not each.isascii() for each in texts) and not any(isinstance(c, float) for c in cells):
            raise CannotCalculate("puts text in order, which depends on the language of Excel")
        if joins and any(isinstance(cell, float) and abs(cell) >= 1e15 for cell in cells):
            raise CannotCalculate("makes text of a number with more than 15 digits")

    def _skip_rows(self, spelled: Spelled, at: Spot, written: list[str]) -> None:
        """The engine knows neither which rows are hidden nor which saved values are subtotals."""
        text = ""
        for number, (function, position, _) in enumerate(arguments_in(spelled.between)):
            text += spelled.between[number].upper().replace(" ", "")
            if function not in _SUBTOTALS or not position:
                continue
            sheet, area = spelled.operands[number]
            code = text.rpartition(f"{function}(")[2].partition(",")[0]
            rows = self._rows_to_skip(sheet, area, function == "AGGREGATE" or len(code) == 3)
            if skipped := rows[bisect_left(rows, area.top) : bisect_right(rows, area.bottom)]:
                runs = [
                    (a + 1, b - 1) for a, b in zip([area.top - 1, *skipped], [*skipped, area.bottom + 1], strict=True)
                ]
                if function == "AGGREGATE" or len(runs) > _MOST_OPERANDS:
                    raise CannotCalculate("depends on which rows are hidden")
                shown = [_written(sheet, area._replace(top=a, bottom=b), at) for a, b in runs if a <= b]
                written[number] = ",".join(shown) or f"{prefix_of(EMPTY_SHEET)}A1:A2"

    def _rows_to_skip(self, sheet: Sheet, area: Area, hidden_by_hand: bool) -> list[int]:
        key = sheet, hidden_by_hand, area.left, area.right
        if key not in self._skipped:
            roots = [sheet.root, *(table.root for table in self._book.tables.values() if table.sheet is sheet)]
            is_filtered = any(root.find("{*}autoFilter/{*}filterColumn") is not None for root in roots)
            hidden = [number for number, row in sheet.rows.items() if is_on(row.attributes.get("hidden"))]
            subtotals = [
                row
                for row, column, _, formula in sheet.formulas()
                if area.left <= column <= area.right and functions_in(formula.between) & _SUBTOTALS
            ]
            self._skipped[key] = sorted({*subtotals, *(hidden if hidden_by_hand or is_filtered else ())})
        return self._skipped[key]


def _written(sheet: Sheet, area: Area, at: Spot) -> str:
    prefix = "" if sheet is at.sheet else prefix_of(sheet.name)
    form = "columns" if area.size[0] == MAX_ROW else "rows" if area.size[1] == MAX_COLUMN else ""
    return str(Range(prefix, area, (False,) * 4, form)) if form else f"{prefix}{area}"
