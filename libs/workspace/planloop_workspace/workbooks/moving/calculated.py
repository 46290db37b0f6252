"""Columns that hold one formula, copied down: new rows get it, and a running one stays right in any order of rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from planloop_workspace.workbooks.areas import Place, address, column_letters
from planloop_workspace.workbooks.book import Spot
from planloop_workspace.workbooks.formulas import Formula, Range, parse_formula
from planloop_workspace.workbooks.moving.references import Follower
from planloop_workspace.workbooks.refusals import cannot_keep
from planloop_workspace.workbooks.sheets import Cell


@dataclass
class _Column:
    number: int
    cells: dict[int, Cell]
    formulas: dict[int, Formula]
    regular: list[int]
    """The rows that hold the column's usual formula."""


class CalculatedColumns:
    """Made before the rows move."""

    def __init__(self, follower: Follower, columns: Sequence[int]) -> None:
        self._follower, self._move, self._sheet = follower, follower.move, follower.sheet
        self.formulas: dict[Place, Cell] = {}
        """What the cells at these new places are to hold. An empty one clears its place."""
        for column in filter(None, map(self._column, columns)):
            if self._is_running(column) and self._can_be_relaid(column):
                follower.running_columns.add(column.number)
                self.formulas.update(self._relaid(column))
            elif self._move.models:
                self.formulas.update(self._filled(column))

    def _column(self, number: int) -> _Column | None:
        cells = {row: cell for row in self._move.old if (cell := self._sheet.get(row, number)) and not cell.is_empty}
        formulas = {row: cell.formula for row, cell in cells.items() if cell.formula and _is_alone(cell)}
        if not cells and (declared := self._declared(number)):
            row = self._move.first
            return _Column(number, {row: Cell(formula=declared)}, {row: declared}, [row])
        if not formulas:
            return None
        patterns = {row: formula.pattern((row, number)) for row, formula in formulas.items()}
        usual, count = Counter(reversed(patterns.values())).most_common(1)[0]
        regular = [row for row, pattern in patterns.items() if pattern == usual]
        # A formula may have been added to the later rows only, but one that stands alone is not the column's.
        is_usual = count * 2 >= (len(cells) if count > 1 and regular[-1] == self._move.last else len(self._move.old))
        return _Column(number, cells, formulas, regular) if is_usual else None

    def _declared(self, column: int) -> Formula | None:
        """An Excel table remembers a column's formula while it has no rows."""
        for table in self._follower.book.tables.values():
            if table.sheet is self._sheet and table.area.holds(self._move.first, column) and len(self._move.old) == 1:
                element = table.root.find("{*}tableColumns")[column - table.area.left]
                return parse_formula(text) if (text := element.findtext("{*}calculatedColumnFormula")) else None
        return None

    def _is_running(self, column: _Column) -> bool:
        """Whether its formula reads other rows by their distance, as a running balance does."""
        row = column.regular[-1]
        for reference in self._follower.relaid(column.formulas[row], row, row):
            each = column.formulas[row].references[reference]
            assert isinstance(each, Range)
            reads_others = (each.area.top, each.area.bottom) != (row, row) and self._move.touches(each.area)
            is_pattern = len(column.regular) > 1 or each.area.left == column.number
            if each.fixed[0] != each.fixed[2] or (reads_others and is_pattern):
                return True
        return False

    def _can_be_relaid(self, column: _Column) -> bool:
        """Only its first and last rows may differ from the rest. Otherwise, references can just follow their cells."""
        move, regular = self._move, column.regular
        if regular[-1] - regular[0] + 1 == len(regular) and move.last - move.first + 1 == len(move.old):
            return True
        only_appends = all(position > max(move.moved.values(), default=0) for position in move.models)
        if move.reorders or not only_appends:
            thing = f"column {column_letters(column.number)} of sheet {self._sheet.name}"
            raise cannot_keep(thing, "builds each row on the one before, with exceptions that would lose their place")
        return False

    def _relaid(self, column: _Column) -> Iterator[tuple[Place, Cell]]:
        """Each place keeps the kind of formula that it had: the first row's opens the balance, and the rest go on."""
        move, regular = self._move, set(column.regular)
        head, tail = column.regular[0] - move.first, move.last - column.regular[-1]
        for index, (old, row) in enumerate(zip(move.new, move.positions, strict=True)):
            from_end = len(move.new) - index
            special = move.first + index if index < head else move.last + 1 - from_end if from_end <= tail else 0
            if special and special == old and special not in column.formulas:
                continue
            for typed in (special, old if old not in regular else 0):
                if typed and typed in column.cells and typed not in column.formulas:
                    thing = f"the value in {self._sheet.name}!{address(typed, column.number)}"
                    raise cannot_keep(thing, "starts or ends a running calculation, and its row would not stay there")
            source = special or (old if old and old in regular else column.regular[-1])
            if source not in column.formulas:
                yield (row, column.number), Cell()
                continue
            if not (origin := special or old):
                yield (row, column.number), self._copy(column, source, row)
                continue
            formula = column.formulas[source].copied(origin - source, 0)
            done = self._follower.relaid(formula, origin, row, in_table_only=bool(special))
            followed = self._follower.formula(formula, Spot(self._sheet, origin, column.number), done=done)
            yield (row, column.number), _like(column.cells[source], followed, (row, column.number))

    def _filled(self, column: _Column) -> Iterator[tuple[Place, Cell]]:
        regular = set(column.regular)
        for row, model in self._move.models.items():
            yield (row, column.number), self._copy(column, model if model in regular else column.regular[-1], row)

    def _copy(self, column: _Column, source: int, row: int) -> Cell:
        """The formula of an old row, filled down or up to a new one."""
        formula = column.formulas[source]
        distance = row - self._move.moved.get(source, source)
        done = {
            index: each.copied(distance, 0)
            for index, each in enumerate(formula.references)
            if isinstance(each, Range) and not each.fixed[0] and not each.fixed[2]
        }
        done |= self._follower.relaid(formula, source, row)
        followed = self._follower.formula(formula, Spot(self._sheet, source, column.number), done=done)
        return _like(column.cells[source], followed, (row, column.number))


def _is_alone(cell: Cell) -> bool:
    return not cell.formula_attributes or cell.array is None or cell.array.is_cell


def _like(model: Cell, formula: Formula, place: Place) -> Cell:
    attributes = {"t": "array", "ref": address(*place)} if model.array else None
    return Cell(formula=formula, formula_attributes=attributes, attributes=model.attributes)
