"""Reads a table's header: one row, several with the names of groups above, or none."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from planloop_workspace.tables.layout.header import cell_kind, find_header, is_heading, usual_kinds
from planloop_workspace.tables.source import Row, Source
from planloop_workspace.tables.values.column import MISSING

_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+|(?:https?://|www\.)\S+")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-/]\d\d){0,2}")
_MAX_ROWS = 4


@dataclass(frozen=True)
class Header:
    start: int
    end: int
    """Its rows are those from `start` up to this index."""
    names: list[str]
    is_doubtful: bool = False
    """Whether it could as well be the first row of data."""


def read_header(rows: Sequence[Row], gaps: set[int], source: Source) -> Header:
    start, is_named = find_header(rows, gaps)
    if not is_named:
        return Header(start, start, [])
    end = start + 1
    while end < min(len(rows) - 1, start + _MAX_ROWS) and rows[end][0] not in gaps and _is_lower(rows, end):
        end += 1
    kinds = usual_kinds(rows[end : end + 100])
    while start and end - start < _MAX_ROWS and rows[start][0] not in gaps:
        if not _is_upper(rows[start - 1][1], _joined(rows[start:end], source), kinds):
            break
        start -= 1
    if end - start > 1:
        return Header(start, end, _joined(rows[start:end], source))
    cells, below = rows[start][1], [cells for _, cells in rows[end:]]
    if start or not below or set(kinds.values()) != {"text"} or any(map(is_heading, cells)):
        return Header(start, end, cells)
    columns = {place: [row[place] for row in below if any(row[place : place + 1])] for place in kinds}
    first = {place: cells[place] for place in kinds if any(cells[place : place + 1])}
    is_alike = all(_style(cell) == _usual(map(_style, columns[place])) for place, cell in first.items())
    if any(_is_value(cell, columns[place]) or (is_alike and cell in columns[place]) for place, cell in first.items()):
        return Header(start, start, [])
    return Header(start, end, cells, is_doubtful=is_alike and source.format == "delimited")


def _is_lower(rows: Sequence[Row], index: int) -> bool:
    """Whether this row names the columns within the groups that the row above it names."""
    kinds = usual_kinds(rows[index + 1 : index + 100])
    width = max(len(rows[index - 1][1]), len(rows[index][1]))
    upper, lower = (rows[at][1] + [""] * (width - len(rows[at][1])) for at in (index - 1, index))
    continued = [at for at in range(1, width) if lower[at] and lower[at - 1] and upper[at] in ("", upper[at - 1])]
    grouped = {at for end in continued if any(upper[:end]) for at in (end - 1, end)}
    has_stub = any(lower[at] in ("", upper[at]) for at in kinds if at < width and at not in grouped and upper[at])
    typed = [lower[at] for at in range(width) if kinds.get(at, "text") != "text" and lower[at]]
    if not grouped or not all(cell_kind(cell) == "text" or (has_stub and _PERIOD.fullmatch(cell)) for cell in typed):
        return False
    is_typed = [kinds.get(at, "text") != "text" for at in grouped]
    is_data = any(re.fullmatch(MISSING, cell) for cell in typed)
    is_units = not has_stub and any(
        kinds.get(at, "text") != "text" and lower[at] for at in range(width) if at not in grouped
    )
    return not (is_data or is_units) and (
        all(is_typed) or (has_stub and (any(is_typed) or any(map(is_heading, lower))))
    )


def _is_upper(upper: list[str], names: list[str], kinds: dict[int, str]) -> bool:
    """Whether this row is needed to name the columns, or to tell them apart."""
    filled = [at for at, cell in enumerate(upper) if cell]
    if len(filled) < 2 or upper[filled[0]].endswith(":"):
        return False
    repeated = [at for at, name in enumerate(names) if name and names.count(name) > 1]
    is_grouped = len({names[at] for at in repeated}) > 1 or set(repeated) <= set(filled)
    is_between = bool(repeated) and is_grouped and any(repeated[0] < at <= repeated[-1] for at in filled)
    unnamed = [at for at in kinds if names[at : at + 1] in ([], [""], upper[at : at + 1])]
    return is_between or (bool(unnamed) and set(unnamed) < set(filled))


def _joined(rows: Sequence[Row], source: Source) -> list[str]:
    """Each column's names from the top down. A group's name goes as far as it is merged, or else to the next one."""
    width = max(len(cells) for _, cells in rows)
    grid = [cells + [""] * (width - len(cells)) for _, cells in rows]
    for level, ((place, _), cells) in enumerate(zip(rows[:-1], grid, strict=False)):
        spans = source.spans.get(place)
        for at in range(1, width):
            if spans:
                position = source.position(at)
                is_covered = spans.get(position, position) < position
            else:
                is_covered = all(any(row[each] for row in grid[level + 1 :]) for each in (at - 1, at))
                is_covered = is_covered and all(row[at] == row[at - 1] for row in grid[:level])
            if is_covered and not cells[at]:
                cells[at] = cells[at - 1]
    return [" ".join(dict.fromkeys(filter(None, column))) for column in zip(*grid, strict=True)]


def _is_value(cell: str, column: list[str]) -> bool:
    """Whether it has the plain form of those below it: an address, or a code such as AB-123."""
    if _ADDRESS.fullmatch(cell):
        return any(map(_ADDRESS.fullmatch, column))
    return bool(re.search(r"\d\d", cell)) and sum(_form(other) == _form(cell) for other in column) >= 0.8 * len(column)


def _form(cell: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", cell))


def _style(cell: str) -> tuple[bool, ...]:
    return cell.islower(), cell.isupper(), cell[0].isupper(), "_" in cell, "@" in cell, bool(re.search(r"\d", cell))


def _usual(styles: Iterable[tuple[bool, ...]]) -> tuple[bool, ...]:
    return Counter(styles).most_common(1)[0][0]
