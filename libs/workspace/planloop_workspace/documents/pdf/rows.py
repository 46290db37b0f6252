"""Which lines of a table make one row, where no grid says so."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from statistics import median_low

from planloop_workspace.documents.pdf.geometry import Rule, Word
from planloop_workspace.documents.pdf.lines import Column, Line, is_figure, joined, wraps

Cells = list[list[Word]]
LINE_SPACING = 1.45
"""The most, of a line's height, between the lines of one cell."""


@dataclass
class _Band:
    """Lines that are known to be of one row."""

    lines: list[Line]
    by_line: list[Cells]

    @cached_property
    def cells(self) -> Cells:
        return [[word for cell in column for word in cell] for column in zip(*self.by_line, strict=True)]

    @property
    def filled(self) -> list[int]:
        return [at for at, cell in enumerate(self.cells) if cell]


def rows_of(lines: list[Line], cells: list[Cells], columns: list[Column], rules: list[Rule]) -> list[list[str]]:
    """`cells` has the words of each line, by column."""
    figures = [at for at in range(len(columns)) if holds_figures([joined(line[at]) for line in cells])]
    bands = _bands(lines, cells, figures)
    gaps = [(above.lines[-1].middle, below.lines[0].middle) for above, below in pairwise(bands)]
    is_ruled = [any(top < rule.at < bottom for rule in rules) for top, bottom in gaps]
    is_full = [len(band.filled) > 1 for band in bands]
    has_row_rules = sum(is_ruled) >= max(2, 0.7 * (sum(is_full) - 1))
    # Where rows are padded, the lines of one row are closer than two rows are.
    pitches = [bottom - top for top, bottom in gaps]
    between_rows = [pitch for pitch, *pair in zip(pitches, is_full, is_full[1:], strict=False) if all(pair)]
    usual = median_low(between_rows) if len(between_rows) > len(pitches) / 2 else _upper_third(pitches)
    rows = [bands[0]]
    for band, pitch, is_cut in zip(bands[1:], pitches, is_ruled, strict=True):
        row, height = rows[-1], band.lines[0].height
        if is_cut or any(is_figure(joined(band.cells[at])) and is_figure(joined(row.cells[at])) for at in figures):
            goes_on = False
        elif has_row_rules:
            goes_on = True
        elif pitch > LINE_SPACING * height:
            goes_on = (
                pitch < 1.1 * usual and len(rows) > 1 and len(band.filled) == 1 and band.filled[0] not in (0, *figures)
            )
        elif pitch < 0.9 * usual and (figures or len(band.filled) < len(columns) or len(row.filled) < 2):
            goes_on = True
        else:
            goes_on = _reads_on(row, band, columns, figures, is_header=len(rows) == 1)
        if goes_on:
            rows[-1] = _Band(row.lines + band.lines, row.by_line + band.by_line)
        else:
            rows.append(band)
    return [[joined(cell) for cell in row.cells] for row in rows]


def holds_figures(column: list[str]) -> bool:
    return 2 * sum(map(is_figure, column)) >= sum(map(bool, column)) > 0


def is_drawn_by_rows(cells: list[Cells]) -> bool:
    """Whether the page draws it row after row, and not one whole column after another."""
    starts = [[line[at][0].start for line in cells if line[at]] for at in range(len(cells[0]))]
    starts = [column for column in starts if column]
    return len(starts) < 2 or max(starts[0]) > min(starts[-1]) or len(cells) < 3


def _upper_third(pitches: list[float]) -> float:
    return sorted(pitches)[len(pitches) * 2 // 3] if pitches else 0


def _bands(lines: list[Line], cells: list[Cells], figures: list[int]) -> list[_Band]:
    """Most programs draw a row cell by cell, so that its lines are mixed in the order of drawing."""
    starts = [[word.start for word in line.words] for line in lines]
    latest = list(accumulate(map(max, starts), max))
    earliest = list(accumulate(map(min, reversed(starts)), min))[::-1]
    cuts = [0, *(at for at in range(1, len(lines)) if latest[at - 1] < earliest[at]), len(lines)]
    bands = []
    for start, end in pairwise(cuts):
        band = _Band(lines[start:end], cells[start:end])
        order = [word.start for cell in band.cells for word in cell]
        is_several = any(sum(is_figure(joined(line[at])) for line in band.by_line) > 1 for at in figures)
        is_by_columns = len(cuts) <= 3 and sum(bool(line[0] and any(line[1:])) for line in band.by_line) > 1
        if order == sorted(order) and not is_several and not is_by_columns:
            bands.append(band)
        else:
            bands += [_Band([lines[at]], [cells[at]]) for at in range(start, end)]
    return bands


def _reads_on(row: _Band, band: _Band, columns: list[Column], figures: list[int], is_header: bool) -> bool:
    """For lines that are evenly spaced, where only their content tells."""
    above, below, filled = row.by_line[-1], band.by_line[0], band.filled
    if any(is_figure(joined(band.cells[at])) for at in figures):
        # A statement gives the amount on the last line of an entry.
        return not is_header and 0 not in filled and not any(row.cells[at] for at in figures if at)
    is_wrapped = all(
        len(above[at]) > 1 and below[at] and wraps(above[at], below[at], columns[at][1] - columns[at][0])
        for at in filled
    )
    if 0 not in filled:
        return bool(figures) or is_wrapped or len(filled) == 1 < len(columns) - 1
    return len(filled) < len(row.filled) and is_wrapped and (below[0][0].text[:1].islower() or len(above[0]) > 3)
