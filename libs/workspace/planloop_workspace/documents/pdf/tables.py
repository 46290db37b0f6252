"""The tables of a PDF, found page by page and joined where one goes on over a page's end."""

import re
from collections.abc import Callable
from itertools import pairwise

from planloop_workspace.documents.blocks import Table
from planloop_workspace.documents.pdf.aligned import aligned_tables
from planloop_workspace.documents.pdf.geometry import Geometry
from planloop_workspace.documents.pdf.lines import PageTable, is_figure, lines_of
from planloop_workspace.documents.pdf.ruled import ruled_tables

_MARGIN_LINES = 3
"""The most that a page's header or footer is taken to have."""
_HEADER_ROWS = 3
_YEAR = re.compile(r"(?:19|20)\d\d")


class TableFinder:
    """Is given each page once, in order."""

    def __init__(self) -> None:
        self.tables: list[Table] = []
        self._last: PageTable | None = None
        self._ended_page = False

    def read(self, page: Geometry, text: str, tidy: Callable[[str], str]) -> str:
        """The page's text, with each table's words replaced by its rows."""
        found = self._find(page)
        shown = list(found)
        for each in found:
            each.table.rows = [[tidy(cell) for cell in row] for row in each.table.rows]
            if each is not found[0] or not self._add_to_last(each, page):
                self.tables.append(Table(list(each.table.rows)))
                if not each.is_ruled and _reads_as_lines(each.table.rows):
                    shown.remove(each)
        self._last = found[-1] if found else None
        if self._last:
            bottom = max(word.bottom for word in self._last.words)
            self._ended_page = len(lines_of(word for word in page.words if word.top > bottom)) <= _MARGIN_LINES
        return tidy(_with_rows(text, shown, page.exponents))

    def _find(self, page: Geometry) -> list[PageTable]:
        found = [each for each in ruled_tables(page) if _is_grid(each.table.rows) or self._has_last_columns(each)]
        taken = {word.start for each in found for word in each.words}
        rest = [word for word in page.words if word.start not in taken]
        before = self._last.columns if self._last and self._ended_page else None
        return sorted([*found, *aligned_tables(rest, page.across, before)], key=lambda each: each.top)

    def _has_last_columns(self, found: PageTable) -> bool:
        if self._last is None or len(found.columns) != len(self._last.columns):
            return False
        pairs = zip(found.columns, self._last.columns, strict=True)
        return all(left < other_right and other_left < right for (left, right), (other_left, other_right) in pairs)

    def _add_to_last(self, found: PageTable, page: Geometry) -> bool:
        if self._last is None:
            return False
        rows, earlier = found.table.rows, self.tables[-1].rows
        repeated = 0
        while repeated < min(_HEADER_ROWS, len(rows), len(earlier)) and rows[repeated] == earlier[repeated]:
            if repeated and any(map(is_figure, rows[repeated])):
                break
            repeated += 1
        if not repeated:
            top = found.top
            opens_page = len(lines_of(word for word in page.words if word.bottom <= top)) <= _MARGIN_LINES
            has_own_header = any(map(is_figure, earlier[-1])) and not any(map(is_figure, rows[0])) and all(rows[0])
            if not (self._ended_page and opens_page and self._has_last_columns(found)) or has_own_header:
                return False
        elif not any(is_figure(cell) and not _YEAR.fullmatch(cell) for cell in earlier[0]):
            rows = rows[repeated:]
        earlier += rows
        return True


def _reads_as_lines(rows: list[list[str]]) -> bool:
    """Whether marks would add nothing: it starts with a label and its value, and no row skips a column."""
    has_headings = not any(re.search(r"\d", cell) and not _YEAR.fullmatch(cell) for cell in rows[0][1:])
    has_gaps = any(cell and not before for row in rows for before, cell in pairwise(row))
    return not has_gaps and not has_headings and (len(rows[0]) == 2 or not rows[0][-1])


def _is_grid(rows: list[list[str]]) -> bool:
    """A box with a line through it is not."""
    return len(rows) > 1 and any(len(set(filter(None, row))) > 1 for row in rows)


def _with_rows(text: str, tables: list[PageTable], exponents: list[int]) -> str:
    """Each table stands where its first word did."""
    if not tables and not exponents:
        return text
    letters = list(text)
    for place in exponents:
        letters[place] = f"^{text[place]}"
    for each in tables:
        for word in each.words:
            letters[word.start : word.end] = "\0" * (word.end - word.start)
        letters[min(word.start for word in each.words)] = f"\0\n{each.table.text}\n\0"
    lines = "".join(letters).split("\n")
    kept = (
        line.replace("\0", "").strip() if "\0" in line else line
        for line in lines
        if line.strip("\0 \r\t") or "\0" not in line
    )
    return "\n".join(kept)
