"""Which formulas depend on which cells."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from planloop_workspace.workbooks.areas import Area
from planloop_workspace.workbooks.book import Spot
from planloop_workspace.workbooks.sheets import Sheet

Inputs = Sequence[tuple[Sheet, Area]]
_Watch = tuple[int, Spot]


class _Spans:
    """An interval tree of spans of rows, each of which is found once.

    A span is filed under the smallest aligned block of rows that holds it, so it covers that block's middle.
    """

    def __init__(self, spans: Iterable[tuple[int, int, Spot]]) -> None:
        self._blocks: dict[tuple[int, int], tuple[list[_Watch], list[_Watch]]] = {}
        for top, bottom, formula in spans:
            level = max((top ^ bottom).bit_length(), 1)
            tops, bottoms = self._blocks.setdefault((level, top >> level), ([], []))
            tops.append((-top, formula))
            bottoms.append((bottom, formula))
        for ends in self._blocks.values():
            for watches in ends:
                watches.sort(key=lambda watch: watch[0])
        self._levels = {level for level, _ in self._blocks}

    def take(self, row: int) -> Iterator[Spot]:
        for level in self._levels:
            if block := self._blocks.get((level, row >> level)):
                watches, reach = (block[1], row) if row >> (level - 1) & 1 else (block[0], -row)
                while watches and watches[-1][0] >= reach:
                    yield watches.pop()[1]


def dependents(inputs: Mapping[Spot, Inputs], cells: Iterable[Spot]) -> dict[Spot, Spot]:
    """The formulas that depend on `cells`, however indirectly, each with one of `cells` that it depends on."""
    origins = {cell: cell for cell in cells}
    if not origins:
        return {}
    direct: dict[tuple[Sheet, int, int], list[Spot]] = defaultdict(list)
    ranges: dict[tuple[Sheet, int, int], list[tuple[int, int, Spot]]] = defaultdict(list)
    for formula, areas in inputs.items():
        for sheet, (top, left, bottom, right) in areas:
            if top == bottom and left == right:
                direct[sheet, top, left].append(formula)
            else:
                ranges[sheet, left, right].append((top, bottom, formula))
    trees = {columns: _Spans(spans) for columns, spans in ranges.items()}
    covering: dict[tuple[Sheet, int], list[_Spans]] = {}
    found, waiting = {}, list(origins)
    while waiting:
        sheet, row, column = cell = waiting.pop()
        if (sheet, column) not in covering:
            covering[sheet, column] = [t for (s, a, b), t in trees.items() if s is sheet and a <= column <= b]
        for formula in (*direct.pop(cell, ()), *(each for tree in covering[sheet, column] for each in tree.take(row))):
            found[formula] = origins[cell]
            if formula not in origins:
                origins[formula] = origins[cell]
                waiting.append(formula)
    return found


def within(cells: Iterable[Spot]) -> Callable[[Sheet, Area], bool]:
    """A quick test of whether an area holds any of these cells."""
    columns: dict[Sheet, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for sheet, row, column in sorted(cells, key=lambda cell: cell.row):
        columns[sheet][column].append(row)
    return lambda sheet, area: any(
        area.left <= column <= area.right and bisect_left(rows, area.top) < bisect_right(rows, area.bottom)
        for column, rows in columns[sheet].items()
    )
