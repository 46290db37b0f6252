"""Tables whose columns are parted by drawn lines."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, product

from planloop_workspace.documents.blocks import Table
from planloop_workspace.documents.pdf.geometry import Geometry, Rule, Word
from planloop_workspace.documents.pdf.lines import Line, PageTable, is_figure, joined, lines_of, wraps
from planloop_workspace.documents.pdf.rows import rows_of

Place = tuple[int, int]
_NEAR = 4
_MAX_CROSSINGS = 200_000
_CELL_PADDING = 14


def ruled_tables(page: Geometry) -> Iterator[PageTable]:
    """The smallest first, so that a frame around the page takes no words from a table inside it."""
    words = page.words
    for across, down in sorted(_grids(page), key=lambda grid: max(rule.end - rule.start for rule in grid[1])):
        if found := _table(across, down, words):
            taken = {word.start for word in found.words}
            words = [word for word in words if word.start not in taken]
            yield found


def _grids(page: Geometry) -> list[tuple[list[Rule], list[Rule]]]:
    """Each set of rules that touch one another."""
    if len(page.across) * len(page.down) > _MAX_CROSSINGS:
        return []
    grids: list[tuple[set[Rule], list[Rule]]] = []
    for rule in page.down:
        crossed = {
            other
            for other in page.across
            if other.start - _NEAR <= rule.at <= other.end + _NEAR
            and rule.start - _NEAR <= other.at <= rule.end + _NEAR
        }
        met = [grid for grid in grids if grid[0] & crossed]
        grids = [grid for grid in grids if not grid[0] & crossed]
        grids.append((crossed.union(*(grid[0] for grid in met)), [rule, *(each for grid in met for each in grid[1])]))
    return [(list(across), down) for across, down in grids if across]


def _edges(own: list[Rule], other: list[Rule]) -> list[float]:
    """A table may have no outer border, and then ends where its other rules do."""
    edges = sorted({rule.at for rule in own})
    first, last = min(rule.start for rule in other), max(rule.end for rule in other)
    return [first] * (first < edges[0] - _NEAR) + edges + [last] * (last > edges[-1] + _NEAR)


def _table(across: list[Rule], down: list[Rule], page_words: list[Word]) -> PageTable | None:
    xs, ys = _edges(down, across), _edges(across, down)
    words = [w for w in page_words if xs[0] < (w.left + w.right) / 2 < xs[-1] and ys[0] < w.middle < ys[-1]]
    if len(xs) < 3 or not words:
        return None
    owners = _merged(xs, ys, across, down)
    held: dict[Place, list[Word]] = defaultdict(list)
    bands: dict[int, list[Word]] = defaultdict(list)
    for word in words:
        band = bisect(ys, word.middle) - 1
        held[owners[band, bisect(xs, (word.left + word.right) / 2) - 1]].append(word)
        bands[band].append(word)
    texts = {place: joined(word for line in lines_of(own) for word in line.words) for place, own in held.items()}
    # A double rule, or a cell's own margin, leaves a column in which no text starts.
    kept = [
        column
        for column, (left, right) in enumerate(pairwise(xs))
        if any(start == column for _, start in held)
        or (right - left > _CELL_PADDING and (0, column) == owners[0, column])
    ]
    if len(kept) < 2 or _is_crossed(xs, down, words):
        return None
    columns = [(xs[column], xs[column + 1]) for column in kept]
    if not held.keys() <= {owners[band, column] for band in bands for column in kept}:
        return None
    table = Table([])
    for band in sorted(bands):
        places = [owners[band, column] for column in kept]
        lines = lines_of(bands[band])
        is_plain = places == [(band, column) for column in kept] and all(
            owners.get((band + 1, column), (-1, -1))[0] != band for column in kept
        )
        split = [_split(line, columns) for line in lines] if is_plain and len(lines) > 1 else []
        if split and _holds_rows(split, columns, is_whole_body=len(bands) <= 3):
            table.rows += rows_of(lines, split, columns, [])
            continue
        if len(set(places)) == 1:
            table.banners.add(len(table.rows))
        table.rows.append([texts.get(place, "") for place in places])
    return PageTable(table, columns, words, is_ruled=True)


def _is_crossed(xs: list[float], down: list[Rule], words: list[Word]) -> bool:
    """Whether rules run through the words, as those of a chart or of squared paper do."""
    cut = [word for word in words if bisect(xs, word.left + 2) != bisect(xs, word.right - 2)]
    hit = sum(any(w.left < r.at < w.right and r.start < w.middle < r.end for r in down) for w in cut[:200])
    return hit > 0.2 * min(len(words), 200)


def _merged(xs: list[float], ys: list[float], across: list[Rule], down: list[Rule]) -> dict[Place, Place]:
    """For each place in the grid, the first place of the cell that covers it."""
    tracks: dict[tuple[bool, float], list[Rule]] = defaultdict(list)
    for is_down, rules in ((False, across), (True, down)):
        for rule in rules:
            tracks[is_down, rule.at].append(rule)

    def is_drawn(is_down: bool, at: float, start: float, end: float) -> bool:
        return any(rule.start < (start + end) / 2 < rule.end for rule in tracks[is_down, at])

    owners: dict[Place, Place] = {}
    for row, column in product(range(len(ys) - 1), range(len(xs) - 1)):
        if column and not is_drawn(True, xs[column], ys[row], ys[row + 1]):
            owners[row, column] = owners[row, column - 1]
        elif row and not is_drawn(False, ys[row], xs[column], xs[column + 1]):
            owners[row, column] = owners[row - 1, column]
        else:
            owners[row, column] = (row, column)
    return owners


def _split(line: Line, columns: list[tuple[float, float]]) -> list[list[Word]]:
    return [[word for word in line.words if left <= (word.left + word.right) / 2 < right] for left, right in columns]


def _holds_rows(lines: list[list[list[Word]]], columns: list[tuple[float, float]], is_whole_body: bool) -> bool:
    """Whether the lines between two rules are rows, and not the wrapped text of one row."""
    full = [cells for cells in lines if sum(map(bool, cells)) > 1]
    if any(sum(is_figure(joined(cells[column])) for cells in full) > 1 for column in range(len(columns))):
        return is_whole_body or len(full) > 2
    if (
        is_whole_body
        and sum(bool(cells[0]) and any(is_figure(joined(cell)) for cell in cells[1:]) for cells in full) > 1
    ):
        return True
    breaks = [
        wraps(above, below, right - left - _CELL_PADDING)
        for upper, lower in pairwise(full)
        for above, below, (left, right) in zip(upper, lower, columns, strict=True)
        if above and below
    ]
    return is_whole_body and len(full) > 2 and sum(breaks) < len(breaks) / 2
