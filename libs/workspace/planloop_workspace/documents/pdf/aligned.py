"""Tables that only the alignment of their text shows."""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from planloop_workspace.documents.blocks import Table
from planloop_workspace.documents.pdf.geometry import Rule, Word
from planloop_workspace.documents.pdf.lines import Column, Line, PageTable, Phrase, is_figure, lines_of, wraps
from planloop_workspace.documents.pdf.rows import LINE_SPACING, Cells, holds_figures, is_drawn_by_rows, rows_of

_LIST_MARK = re.compile(r"[^\w\s]|o|[(\[]?(?:\d{1,3}|[a-zA-Z]|[ivxIVX]{1,5})[.)\]]|\d{1,2}(?:\.\d{1,2})+\.?")
_LEADER = re.compile(r"(?:\. ?){6}")
_FARTHEST_ROW = 3.6
"""In heights of a line."""
_MAX_LONE_LINES = 8
_PROSE_WORDS = 4
_COLUMN_LINES = 8


def aligned_tables(words: list[Word], rules: list[Rule], before: list[Column] | None) -> Iterator[PageTable]:
    """`before` has the columns of a table that ended the page before, and may go on."""
    for flow in flows(words):
        lines = [_with_list_mark_joined(line) for line in lines_of(flow)]
        start = done = 0
        while start < len(lines):
            run = _run(lines, start) if len(lines[start].phrases) > 1 else []
            first = _header_at(run)
            if run and (found := _table(_tops(lines[done:start], run[first]) + run[first:], rules, before)):
                yield found
                before = None
                start = done = start + len(run)
            else:
                start += max(1, len(run) - 2)


def _tops(above: list[Line], first: Line) -> list[Line]:
    """The first lines of a tall cell in a row whose other cells are set at its foot."""
    tops: list[Line] = []
    for line in reversed(above):
        is_near = (tops[0] if tops else first).middle - line.middle < LINE_SPACING * line.height
        if not is_near or not first.words[0].start < line.words[0].start < max(word.start for word in first.words):
            break
        tops.insert(0, line)
    return tops


def flows(words: list[Word]) -> Iterator[list[Word]]:
    """Parts the columns of a page of prose, so that a table in one takes no words from the next."""
    start = 0
    for at, (last, word) in enumerate(pairwise(words), 1):
        if last.top - word.top > _COLUMN_LINES * word.height and word.left > last.right:
            left = [each for each in words[start:at] if each.right < word.left and each.bottom > word.top]
            right = [each for each in words[at:] if each.left > last.right and each.top < last.bottom]
            if any(_is_prose([line.phrases[0].words for line in lines_of(side)]) for side in (left, right)):
                yield words[start:at]
                start = at
    yield words[start:]


def _is_prose(lines: list[list[Word]]) -> bool:
    if len(lines) < 2 or median(map(len, lines)) < _PROSE_WORDS:
        return False
    width = max(line[-1].right for line in lines) - min(line[0].left for line in lines)
    runs_on = [wraps(above, below, 0.9 * width) for above, below in pairwise(lines)]
    return sum(runs_on) >= 0.6 * len(runs_on)


def _with_list_mark_joined(line: Line) -> Line:
    if len(line.phrases) == 2 and _LIST_MARK.fullmatch(line.phrases[0].text) and not is_figure(line.phrases[1].text):
        return Line([Phrase(line.words)], line.middle, line.height)
    return line


def _run(lines: list[Line], start: int) -> list[Line]:
    """The lines from `start` on that keep to one set of columns."""
    run, end = [lines[start]], 1
    columns = _columns(run)
    pitch = 0.0
    for line in lines[start + 1 :]:
        gap = line.middle - run[-1].middle
        if gap > _FARTHEST_ROW * max(line.height, run[-1].height) or len(run) - end > _MAX_LONE_LINES:
            break
        hits = [[column for column in columns if phrase.overlaps(column)] for phrase in line.phrases]
        if sum(len(hit) > 1 for hit in hits) > 1:
            hits = [[column for column in _columns([*run, line]) if phrase.overlaps(column)] for phrase in line.phrases]
        if len(line.phrases) == 1:
            if len(hits[0]) > 1 or line.height > 1.25 * run[0].height:
                break
            # The last row's text may wrap. A line that stands clear of it is something else.
            if (
                end == len(run)
                and hits[0]
                and (_hangs_from(run, line, hits[0][0], columns) or _is_bare_row(run, line, columns))
            ):
                end += 1
        else:
            is_apart = bool(pitch) and (gap > 1.4 * pitch or len(run) > end)
            is_header = not line.has_figure and run[end - 1].has_figure and len(line.phrases) >= len(columns) - 1
            is_footer = bool(pitch) and gap > 1.8 * pitch and not line.has_figure and run[end - 1].has_figure
            if (
                is_footer
                or (is_apart and is_header and gap > 1.3 * line.height)
                or not _fits(line, hits, run, is_apart)
            ):
                break
            end = len(run) + 1
        pitch = max(pitch, gap)
        run.append(line)
        columns = _columns(run) if len(run) < 4 or max(map(len, hits)) > 1 else _widened(columns, line)
    return run[:end]


def _hangs_from(run: list[Line], line: Line, column: Column, columns: list[Column]) -> bool:
    if line.middle - run[-1].middle > LINE_SPACING * line.height:
        return False
    above = [phrase.words for each in (run[-1], *run[-2:-1]) for phrase in each.phrases if phrase.overlaps(column)]
    if column != columns[0]:
        return bool(above) and not is_figure(Phrase(above[0]).text)
    is_drawn_within = line.words[0].start < run[-1].words[-1].start
    return is_drawn_within or (bool(above) and line.words[0].text.islower() and len(above[0]) > 1)


def _is_bare_row(run: list[Line], line: Line, columns: list[Column]) -> bool:
    """Whether it is a last row with only its first cell filled, in a table that has other empty cells."""
    if len(run) < 3 or all(len(each.phrases) == len(columns) for each in run):
        return False
    is_in_step = (
        abs(line.middle - 2 * run[-1].middle + run[-2].middle) < 0.5 and abs(line.height - run[-1].height) < 0.1
    )
    is_like = len(line.words) <= max(len(each.phrases[0].words) for each in run) and line.words[-1].text[-1].isalnum()
    return is_in_step and is_like and abs(line.phrases[0].left - run[-1].phrases[0].left) < 0.5


def _fits(line: Line, hits: list[list[Column]], run: list[Line], is_apart: bool) -> bool:
    met = [column for columns in hits for column in columns]
    spanning, crowded = sum(len(columns) > 1 for columns in hits), len(met) - len(set(met))
    if sum(len(each.phrases) > 1 for each in run) == 1:
        # A heading may stand over several columns, or to the left of figures that are set to the right.
        return bool(met or run[1:]) and spanning <= line.has_figure and not (crowded and run[0].has_figure)
    if is_apart:
        return not crowded and spanning <= line.has_figure and sum(map(bool, hits)) * 2 > len(hits)
    return bool(met) and crowded <= 1 and spanning <= 1


def _widened(columns: list[Column], line: Line) -> list[Column]:
    columns = list(columns)
    for phrase in line.phrases:
        hit = [column for column in columns if phrase.overlaps(column)]
        if not hit:
            columns.append((phrase.left, phrase.right))
        elif len(hit) == 1:
            columns[columns.index(hit[0])] = (min(hit[0][0], phrase.left), max(hit[0][1], phrase.right))
    return sorted(columns)


def _columns(lines: list[Line]) -> list[Column]:
    """The fullest lines come first, so that a phrase over two columns does not make them one."""
    columns: list[Column] = []
    for line in sorted(lines, key=lambda line: -len(line.phrases)):
        columns = _widened(columns, line)
    # A short heading and short figures can lie side by side in one column, as a longer figure then shows.
    places = [[{at for at, column in enumerate(columns) if p.overlaps(column)} for p in line.phrases] for line in lines]
    for at in reversed(range(len(columns) - 1)):
        is_bridged = any({at, at + 1} <= hit for line in places for hit in line) or columns[at][1] > columns[at + 1][0]
        if is_bridged and not any({at} in line and {at + 1} in line for line in places):
            columns[at : at + 2] = [(columns[at][0], max(columns[at][1], columns[at + 1][1]))]
    return columns


def _header_at(run: list[Line]) -> int:
    """Labels and their values often stand just above a table, and are no part of it."""
    width = max((len(line.phrases) for line in run), default=0)
    for at, line in enumerate(run[:8]):
        if len(line.phrases) == width:
            above = run[:at]
            is_labels = any(each.has_figure or each.phrases[0].text.endswith(":") for each in above)
            return at if is_labels and not line.has_figure and len(run) - at > 1 else 0
    return 0


def _cells(line: Line, columns: list[Column], is_heading: bool) -> Cells:
    cells: Cells = [[] for _ in columns]

    def nearest(left: float, right: float) -> int:
        return max(range(len(columns)), key=lambda at: min(right, columns[at][1]) - max(left, columns[at][0]))

    for phrase in line.phrases:
        hit = [at for at, column in enumerate(columns) if phrase.overlaps(column)]
        places = [nearest(word.left, word.right) for word in phrase.words] if len(hit) > 1 else []
        cuts = [(a, b, at) for (a, was), (b, at) in pairwise(zip(phrase.words, places, strict=False)) if at != was]
        # Cells that nearly touch are told from one long phrase by a word that keeps to its column's edge.
        if cuts and all(_is_at_edge(b, columns[at]) or b.left - a.right > 0.4 * b.height for a, b, at in cuts):
            for word, at in zip(phrase.words, places, strict=True):
                cells[at].append(word)
        else:
            for at in (hit if is_heading else hit[:1]) or [nearest(phrase.left, phrase.right)]:
                cells[at] += phrase.words
    return cells


def _is_at_edge(word: Word, column: Column) -> bool:
    return abs(word.left - column[0]) < 0.5 or (abs(word.right - column[1]) < 0.5 and is_figure(word.text))


def _under_their_headings(columns: list[Column], lines: list[Line]) -> list[Column]:
    """Joins a column that has only a heading to its neighbour that has none."""
    columns = list(columns)

    def is_used(column: Column, among: list[Line]) -> bool:
        return any(phrase.overlaps(column) for line in among for phrase in line.phrases)

    for step in (1, -1):
        for column in list(columns):
            if column in columns and not is_used(column, lines[1:]):
                at = columns.index(column)
                if 0 <= at + step < len(columns) and not is_used(other := columns[at + step], lines[:1]):
                    columns[at] = (min(column[0], other[0]), max(column[1], other[1]))
                    columns.remove(other)
    return columns


def _table(lines: list[Line], rules: list[Rule], before: list[Column] | None) -> PageTable | None:
    opening = next(line for line in lines if line.phrases[1:])
    goes_on = before is not None and (opening.has_figure or len(before) > 2) and _keeps_to(lines, before)
    if len(lines) < 2 and not goes_on:
        return None
    columns = before if before and goes_on else _under_their_headings(_columns(lines), lines)
    has_two_headings = (
        len(lines) > 2
        and not lines[0].has_figure
        and len(lines[0].phrases) < len(lines[1].phrases)
        and not lines[1].has_figure
    )
    cells = [_cells(line, columns, has_two_headings and line is lines[0]) for line in lines]
    if len(columns) < 2:
        return None
    crossing = [rule for rule in rules if rule.start < columns[0][1] and rule.end > columns[-1][0]]
    rows = rows_of(lines, cells, columns, crossing)
    if not goes_on and not _is_table(rows, cells):
        return None
    _move_labels(rows)
    return PageTable(Table(rows), columns, [word for line in lines for word in line.words])


def _move_labels(rows: list[list[str]]) -> None:
    """The label of a total is often set just before its figure, in a column of other figures."""
    figures = [holds_figures([row[at] for row in rows[1:] if row[0]]) for at in range(len(rows[0]))]
    for row in rows[2:]:
        at, *rest = [at for at, cell in enumerate(row) if cell]
        if at and figures[at] and rest and not is_figure(row[at]) and all(is_figure(row[each]) for each in rest):
            row[0], row[at] = row[at], ""


def _keeps_to(lines: list[Line], columns: list[Column]) -> bool:
    for line in lines:
        hits = [[at for at, column in enumerate(columns) if phrase.overlaps(column)] for phrase in line.phrases]
        if any(len(hit) != 1 for hit in hits) or len({hit[0] for hit in hits}) < len(hits):
            return False
    return len(lines) > 1 or len(lines[0].phrases) >= max(len(columns) - 1, 2)


def _is_table(rows: list[list[str]], cells: list[Cells]) -> bool:
    full = [row for row in rows if sum(map(bool, row)) > 1]
    columns = [[line[at] for line in cells if line[at]] for at in range(len(rows[0]))]
    shared = [at for at in range(len(columns)) if sum(bool(row[at]) for row in full) > 1]
    labels = sum(any(cell.endswith(":") or ": " in cell for cell in row[:1]) for row in full)
    is_contents = sum(bool(_LEADER.search(" ".join(row))) for row in full) * 2 > len(full)
    if is_contents or len(full) < 2 or len(shared) < 2 or labels * 2 > len(full):
        return False
    if any(holds_figures([row[at] for row in full]) for at in shared):
        return len(full) > 2 or not any(is_figure(cell) or len(cell.split()) > _PROSE_WORDS for cell in rows[0])
    if all(_is_prose(columns[at]) for at in shared) and not _has_headings(rows, cells):
        return False
    # Blocks of text side by side, such as two addresses, are drawn one after the other.
    return len(full) > 2 and (is_drawn_by_rows(cells) or len(shared) > 2)


def _has_headings(rows: list[list[str]], cells: list[Cells]) -> bool:
    return is_drawn_by_rows(cells) and len(rows) < len(cells) and all(0 < len(cell.split()) < 4 for cell in rows[0])
