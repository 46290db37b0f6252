"""Which lines of a table make one row, where no rule says so."""

from itertools import pairwise

from planloop_workspace.documents.pdf.geometry import Rule, Word
from planloop_workspace.documents.pdf.lines import Column, Line, is_figure, joined, wraps

Cells = list[list[Word]]
_LINE_SPACING = 1.45
"""The most, of a line's height, between the lines of one cell."""


def rows_of(lines: list[Line], cells: list[Cells], columns: list[Column], rules: list[Rule]) -> list[list[str]]:
    """`cells` has the words of each line, by column."""
    places = range(len(columns))
    figures = [
        at
        for at in places
        if sum(is_figure(joined(line[at])) for line in cells) * 2 >= sum(bool(c[at]) for c in cells) > 0
    ]
    is_ruled = [any(above.middle < rule.at < below.middle for rule in rules) for above, below in pairwise(lines)]
    has_row_rules = sum(is_ruled) >= max(2, len(is_ruled) / 4)
    pitches = [below.middle - above.middle for above, below in pairwise(lines)]
    # Where rows are padded, the lines of one row are closer than any two rows are.
    full = [sum(map(bool, line)) > 1 for line in cells]
    usual = sorted(pitches)[len(pitches) * 2 // 3] if pitches else 0
    is_by_rows = is_drawn_by_rows(cells)
    rows = [[list(cell) for cell in cells[0]]]
    for number, line in enumerate(cells[1:]):
        row, pitch = rows[-1], pitches[number]
        is_clash = any(is_figure(joined(line[at])) and row[at] for at in figures)
        if is_ruled[number] or is_clash:
            goes_on = False
        elif has_row_rules or (is_by_rows and _is_interleaved(row, line)):
            goes_on = not (has_row_rules and full[number + 1] and line[0] and row[0] and not _is_interleaved(row, line))
        elif pitch > _LINE_SPACING * lines[number].height:
            goes_on = pitch < 1.1 * usual and not line[0] and not full[number + 1] and _is_text(line) and len(rows) > 1
        elif (
            pitch < 0.85 * usual
            and (not full[number] or not full[number + 1] or len(rows) == 1)
            and (figures or not all(line))
        ):
            goes_on = True
        else:
            goes_on = _reads_on(row, cells[number], line, columns, figures, is_header=len(rows) == 1)
        if goes_on:
            rows[-1] = [above + below for above, below in zip(row, line, strict=True)]
        else:
            rows.append(line)
    return [[joined(cell) for cell in row] for row in rows]


def is_drawn_by_rows(cells: list[Cells]) -> bool:
    """Whether the page draws it row after row, and not one whole column after another."""
    starts = [[line[at][0].start for line in cells if line[at]] for at in range(len(cells[0]))]
    starts = [column for column in starts if column]
    return len(starts) < 2 or max(starts[0]) > min(starts[-1]) or len(cells) < 3


def _is_interleaved(row: Cells, line: Cells) -> bool:
    """Whether part of the line was drawn before the row was finished, as happens cell by cell."""
    return min(word.start for cell in line for word in cell) < max(word.start for cell in row for word in cell)


def _is_text(line: Cells) -> bool:
    return not any(is_figure(joined(cell)) for cell in line)


def _reads_on(
    row: Cells, above: Cells, line: Cells, columns: list[Column], figures: list[int], is_header: bool
) -> bool:
    """For lines that are evenly spaced, where only their content tells."""
    if any(is_figure(joined(line[at])) for at in figures):
        # A statement gives the amount on the last line of an entry.
        return not is_header and not line[0] and not any(row[at] for at in figures if at)
    filled = [at for at, cell in enumerate(line) if cell]
    is_wrapped = all(
        above[at] and wraps(above[at], line[at], columns[at][1] - columns[at][0]) and len(above[at]) > 1
        for at in filled
    )
    if not line[0]:
        return bool(figures) or is_wrapped or len(filled) == 1 < len(columns) - 1
    return len(filled) < sum(map(bool, row)) and is_wrapped and (line[0][0].text[:1].islower() or len(above[0]) > 3)
