"""Where each cell and range goes when a table's rows, or its columns, are deleted, added and put in another order.

Both are done alike, one after the other. A line is a row when rows move and a column when columns do, and a lane runs
across the lines.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from planloop_workspace.workbooks.areas import MAX_COLUMN, MAX_ROW, Area, Place, Span, runs


class Scattered(Exception):
    """The cells of a range no longer stand together."""


@dataclass(frozen=True)
class Reach:
    """How much of the sheet goes along with the table."""

    lanes: Sequence[Span]
    """Their cells move as the table's do."""
    pushed_from: int = MAX_ROW + 1
    """From this line on, cells only make room: they go on if the table grows, and stay if it shrinks."""
    pushed_lanes: Span = (1, MAX_ROW)
    still_from: int = MAX_ROW + 1
    """From this line on nothing moves, since it would leave the sheet."""


class Move:
    def __init__(self, of_rows: bool, old: Sequence[int], new: Sequence[int | None], reach: Reach) -> None:
        self.of_rows, self.old, self.new, self.reach = of_rows, old, new, reach
        self.word = "row" if of_rows else "column"
        self.first, self.last = old[0], old[-1]
        self.growth = len(new) - len(old)
        self._end = MAX_ROW if of_rows else MAX_COLUMN
        kept = [line for line in new if line]
        self._slots = sorted(kept)
        self.reorders = kept != self._slots
        self.deleted = set(old) - set(kept)
        self._deleted = sorted(self.deleted)
        self._added_after: list[int] = []
        self.positions: list[int] = []
        """Where each of `new` stands."""
        self.models: dict[int, int] = {}
        """For each added line, its neighbour, by the number that that had before."""
        self._lay_out(kept)
        self.moved = {line: position for line, position in zip(new, self.positions, strict=True) if line}
        self._images = [self.moved[line] for line in self._slots]
        self._taken = sorted(self._images)
        self._groups = runs(old)
        self._group_ends, self._group_starts = {b: a for a, b in self._groups}, dict(self._groups)
        self._added_like: dict[int, list[int]] = defaultdict(list)
        for position, model in self.models.items():
            self._added_like[model].append(position)
        self.is_still = list(new) == list(old)

    def _lay_out(self, kept: Sequence[int]) -> None:
        """The lines that stay share out the places that they had, and a new one comes after the one before it."""
        slots, added = iter(self._slots), 0
        slot, model = (self._slots[0], kept[0]) if kept else (self.first, self.first)
        position, slot = slot - 1 - bisect_left(self._deleted, slot), slot - 1
        for line in self.new:
            if line:
                slot, model = next(slots), line
                position = slot - bisect_left(self._deleted, slot) + added
            else:
                position, added = position + 1, added + 1
                self._added_after.append(slot)
                self.models[position] = model
            self.positions.append(position)

    def _shifted(self, line: int) -> int:
        return line - bisect_left(self._deleted, line) + bisect_left(self._added_after, line)

    def slot(self, line: int) -> int:
        """Where a place goes, whichever line then stands there. A deleted line's is the next one's."""
        if line >= min(self.reach.still_from, self._end):
            return line
        shifted = line + max(self.growth, 0) if line >= self.reach.pushed_from else self._shifted(line)
        return min(shifted, self._end)

    def line(self, line: int) -> int | None:
        return self.moved.get(line) or (None if line in self.deleted else self.slot(line))

    def _outside(self, line: int, lanes: Span) -> int:
        is_pushed = line >= self.reach.pushed_from and _overlap(lanes, self.reach.pushed_lanes)
        return self.slot(line) if is_pushed else line

    def split(self, area: Area) -> tuple[Span, Span]:
        """An area's lines and lanes."""
        rows, columns = (area.top, area.bottom), (area.left, area.right)
        return (rows, columns) if self.of_rows else (columns, rows)

    def join(self, lines: Span, lanes: Span) -> Area:
        rows, columns = (lines, lanes) if self.of_rows else (lanes, lines)
        return Area(rows[0], columns[0], rows[1], columns[1])

    def carries(self, lanes: Span) -> bool:
        return any(lanes[0] <= last and first <= lanes[1] for first, last in self.reach.lanes)

    def touches(self, area: Area) -> bool:
        """Whether the area holds any of the table's lines."""
        lines, lanes = self.split(area)
        return _overlap(lines, (self.first, self.last)) and self.carries(lanes)

    def disturbs(self, first: int, last: int) -> bool:
        """Whether any of these lines changes its distance from the first."""
        start = self.line(first) or 0
        return any(self.line(line) != start + line - first for line in range(first, min(last, self.last + 1) + 1))

    def place(self, row: int, column: int) -> Place | None:
        line, lane = (row, column) if self.of_rows else (column, row)
        for first, last in self.reach.lanes:
            if first <= lane <= last:
                to = self.line(line)
                break
        else:
            to = self._outside(line, (lane, lane))
        return None if to is None else (to, column) if self.of_rows else (row, to)

    def fixed(self, area: Area, grows: bool = False) -> Area | None:
        """Where an area goes that stays in its place while the table is sorted, as a print area does."""
        lines, lanes = self.split(area)
        if not self.carries(lanes):
            return self.join((self._outside(lines[0], lanes), self._outside(lines[1], lanes)), lanes)
        first, last = self._stretch(lines, grows)
        if self._straddles(lanes):
            last = max(last, self._outside(lines[1], lanes))
        return self.join((first, last), lanes) if first <= last else None

    def corner(self, row: int, column: int) -> Place:
        """Where something goes that floats over a cell. It outlives the cell."""
        line, lane = (row, column) if self.of_rows else (column, row)
        to = self.slot(line) if self.carries((lane, lane)) else self._outside(line, (lane, lane))
        return (to, column) if self.of_rows else (row, to)

    def area(self, area: Area, grows: bool = False) -> Area | None:
        """The range of the same cells, or None if all are deleted. One that `grows` takes in added lines."""
        (first, last), lanes = self.split(area)
        if last < self.first or not self.carries(lanes):
            return self.fixed(area)
        is_whole = first <= self.first and self.last <= last
        if (
            self._straddles(lanes)
            and not is_whole
            and any(self.line(n) != self._outside(n, lanes) for n in (first, last))
        ):
            raise Scattered
        if first == last and not (grows and is_whole):
            to = self.line(first)
            return self.join((to, to), lanes) if to else None
        fixed = self.fixed(area, grows)
        images = [] if is_whole or not self.reorders else self._images[self._among(self._slots, first, last)]
        if fixed is None or not images:
            return fixed
        lowest, highest = min(images), max(images)
        (start, end), _ = self.split(fixed)
        if start <= lowest and highest <= end:
            return fixed
        is_inside = any(a <= first and last <= b for a, b in self._groups)
        if not is_inside or len(self._taken[self._among(self._taken, lowest, highest)]) != len(images):
            raise Scattered
        return self.join((lowest, highest), lanes)

    def pieces(self, area: Area) -> list[Area]:
        """The same cells in as many ranges as that takes, with the new rows that are modelled on them."""
        (first, last), lanes = self.split(area)
        if self._straddles(lanes):
            left, right = self.reach.lanes[0]
            parts = (lanes[0], left - 1), (max(lanes[0], left), min(lanes[1], right)), (right + 1, lanes[1])
            pieces = [each for a, b in parts if a <= b for each in self.pieces(self.join((first, last), (a, b)))]
            return [area._replace(top=pieces[0].top, bottom=pieces[0].bottom)] if _is_level(pieces) else pieces
        if not self.touches(area) or (first <= self.first and self.last <= last):
            return [fixed] if (fixed := self.fixed(area, grows=True)) else []
        inside = range(max(first, self.first), min(last, self.last) + 1)
        lines = [to for line in inside if (to := self.line(line))]
        lines += [added for line in inside if self.of_rows or line < last for added in self._added_like.get(line, ())]
        spans = [(first, self.first - 1)] * (first < self.first) + runs(lines)
        spans += [(self.slot(self.last + 1), self.slot(last))] * (last > self.last)
        joined = spans[:1]
        for before, span in pairwise(spans):
            joined.append((joined.pop()[0], span[1]) if span[0] == before[1] + 1 else span)
        return [self.join(span, lanes) for span in joined]

    def _stretch(self, lines: Span, grows: bool) -> Span:
        first, last = lines
        start, end = self.slot(first), self.slot(last) - (last in self.deleted)
        if grows and self._group_starts.get(first, self._end + 1) <= last:
            start = self._shifted(first - 1) + 1
        if grows and self._group_ends.get(last, 0) >= first:
            end = self._shifted(last + 1) - 1
        return start, end

    def _straddles(self, lanes: Span) -> bool:
        """Whether rows hold both the table's cells and those of what stays beside it."""
        left, right = self.reach.lanes[0]
        return self.of_rows and (lanes[0] < left or right < lanes[1]) and self.carries(lanes)

    @staticmethod
    def _among(lines: Sequence[int], first: int, last: int) -> slice:
        return slice(bisect_left(lines, first), bisect_right(lines, last))


def _overlap(one: Span, other: Span) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]


def _is_level(pieces: Sequence[Area]) -> bool:
    return len(pieces) > 1 and len({(piece.top, piece.bottom) for piece in pieces}) == 1
