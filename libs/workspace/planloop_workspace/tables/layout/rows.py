"""Tells a table's data from what people put around it: titles, repeated headers, totals and footnotes."""

import itertools
import re
from collections import deque
from collections.abc import Iterator

from planloop_contracts.base import PlanloopError
from planloop_contracts.phrases import listed
from planloop_workspace.tables.layout.header import cell_kind, is_units, usual_kinds
from planloop_workspace.tables.layout.header_rows import Header, read_header
from planloop_workspace.tables.layout.totals import MAY_BE_TOTAL, Totals, is_summary, label_of
from planloop_workspace.tables.model import Remark
from planloop_workspace.tables.source import Row, Source
from planloop_workspace.workbooks.areas import address

HEAD_ROWS = 200
TAIL_ROWS = 20
_FOOTER_ROWS = 4
_NAMED_CELLS = 10
_FOOTNOTE = re.compile(
    r"[*†©]|#(?!\d)|--|(?:sources?|notes?|quelle)\s*:|(?:generated|exported|printed|created|end of|page \d)\b"
    r"|\(?\d+ (?:rows?|records?)\b",
    re.IGNORECASE,
)


class Layout:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._gaps: set[int] = set()
        self._skipped: dict[str, list[Row]] = {}
        self._last_kept: deque[Row] = deque(maxlen=_FOOTER_ROWS)
        self._rows = self._filled_rows()
        head = list(itertools.islice(self._rows, HEAD_ROWS))
        if not head and not source.header:
            raise PlanloopError("empty_table", f"{source.name} is empty")
        header = Header(0, 0, source.header) if source.header else read_header(head, self._gaps, source)
        self._header = header
        self._skipped["above the header"] = head[: header.start]
        self.header_rows = [place for place, _ in head[header.start : header.end]]
        self._head = head[header.end :]
        self.kinds = usual_kinds(self._head[:100])
        titles = [cells for _, cells in head[: header.start] if len(self.kinds) > 1 == sum(map(bool, cells))]
        self.repeats = [*titles, *(cells for _, cells in head[header.start : header.end])]
        """The rows that a report prints again on each page."""
        if self.header_rows and self._head and is_units(self._head[0][1], usual_kinds(self._head[1:100])):
            self._skip("as a row of units", self._head.pop(0))
        self._is_empty = not self._head
        self._width = len(header.names) or max(len(cells) for _, cells in self._head)
        self._needed = max((place + 1 for place, cell in enumerate(header.names) if cell), default=0)
        self.edge = max(self._needed, max(self.kinds, default=self._width) + 1)
        self._first = min(self.kinds, default=0)
        self.totals = Totals(self.kinds, header.names)
        if self.header_rows and not source.header and self._head:
            below = [cells for _, cells in self._head[1:]]
            verdict = self.totals.judge_first(self._head[0][1], below, is_all=len(head) < HEAD_ROWS)
            if verdict != "data":
                self._skip(*(("as a total", self._head.pop(0)) if verdict == "total" else ("", self._head[0])))
        self.columns = _column_names(header.names + [""] * (self._width - len(header.names)), source)
        self.unnamed = {name for name, cell in itertools.zip_longest(self.columns, header.names) if not cell}

    def data(self) -> Iterator[Row]:
        """Rows with one cell for each column."""
        rows = itertools.chain(self._head, self._rows)
        if self._source.header:
            yield from rows
            return
        # Rows that would be a footer if nothing but others like them came after.
        held: list[Row] = []
        for row in rows:
            cells = row[1]
            if cells in self.repeats:
                self._skip("as a repeat of the header", row)
            elif self.is_plain(cells) and not ((held or self.totals.expects_balance) and self._follows(cells, held)):
                if held:
                    yield from self._sift(held, at_end=False)
                    held = []
                yield self._keep(row)
            elif self._is_banner(row):
                self._skip("as a heading across the table", row)
            elif self._is_outside(cells):
                self._skip("as a note beside the table", row)
            else:
                held.append(row)
                if len(held) > TAIL_ROWS:
                    yield from self._sift([held.pop(0)], at_end=False)
        yield from self._sift(held, at_end=True)
        # A few rows set apart under the last total are often figures that follow from it.
        last_total = max((place for place, _ in self._skipped.get("as a total", ())), default=0)
        below = [row for row in self._last_kept if row[0] > last_total]
        if (
            last_total
            and 0 < len(below) < _FOOTER_ROWS
            and below[0][0] in self._gaps
            and len(below) < self.totals.count
        ):
            self._skipped[""] = sorted(dict([*self._skipped.get("", ()), *below]).items())

    @property
    def skipped(self) -> dict[int, list[str]]:
        """The rows that hold something and are not data, by their places, once `data` is spent."""
        return dict(sorted(row for why, rows in self._skipped.items() if why not in ("", "short") for row in rows))

    def remarks(self) -> list[Remark]:
        """What was skipped or assumed, once `data` is spent."""
        source = self._source
        remarks = list(source.remarks)
        if self._is_empty:
            remarks.append(Remark(text=f"{source.name} has a header and no rows."))
        if not self._header.names:
            text = f"{source.name} has no header, so its columns are column1, column2 and so on."
            remarks.append(Remark(text=text, is_note=True))
        for reason, rows in self._skipped.items():
            if rows:
                number, cells = rows[0]
                more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
                which = f"{source.unit} {number} ({_shown(cells)}){more}"
                sentence = {
                    "": f"kept {which} as data, though it may be a total",
                    "short": f"too few cells in {which}, so the last columns are empty there",
                }.get(reason, f"skipped {which} {reason}")
                is_doubt = reason in ("", "short") or any(self._may_be_data(reason, row) for row in rows)
                remarks.append(Remark(text=f"{source.name}: {sentence}.", is_note=not is_doubt))
        if self._header.is_doubtful:
            which = f"{source.unit} {self.header_rows[0]} ({_shown(self._header.names)})"
            text = f"{source.name}: took {which} as the header, though it may be data; if it is, add a header above it."
            remarks.append(Remark(text=text, unless_named=self.columns))
        return [*remarks, *self._remarks_on_cells()]

    def _may_be_data(self, reason: str, row: Row) -> bool:
        """Whether a skipped row looks like one of the table's: a full one above it, or a name alone just below it."""
        number, cells = row
        if reason == "above the header":
            return sum(map(bool, cells)) >= self._width and "number" in map(cell_kind, cells)
        follows_data = number not in self._gaps and any(number == place + 1 for place, _ in self._last_kept)
        return reason == "as a note" and follows_data and not _FOOTNOTE.match(cells[_indent(cells)])

    def _remarks_on_cells(self) -> Iterator[Remark]:
        columns = {self._source.position(index): name for index, name in enumerate(self.columns)}
        skipped, top = self.skipped, max(self.header_rows, default=0)
        found: dict[tuple[str, str], list[str]] = {}
        for (row, position), what in sorted(self._source.oddities.items()):
            if row > top and row not in skipped and position in columns:
                found.setdefault((columns[position], what), []).append(address(row, position + 1))
        for (column, what), (first, *others) in list(found.items())[: 5 * _NAMED_CELLS]:
            same = f" The same goes for {listed(others, _NAMED_CELLS)}." if others else ""
            yield Remark(text=f"Column {column!r}: in {self._source.name}, {first} {what}.{same}", column=column)

    def is_plain(self, cells: list[str]) -> bool:
        """Whether it is data even as the last row."""
        if len(cells) != self._width or "" in cells:
            filled = [cell for cell in cells if cell]
            if len(filled) < 2 or len(cells) != self._width or not cells[self._first]:
                return False
            cells = filled
        return not MAY_BE_TOTAL.search(" ".join(cells[:2]).lower()) and not _FOOTNOTE.match(cells[0])

    def is_data_inside(self, cells: list[str]) -> bool:
        """Whether a row of full width is data far from both ends of a long table, whatever stands around it."""
        is_odd = cells in self.repeats or not any(cells) or self._is_outside(cells)
        return not is_odd and (self.is_plain(cells) or not self.totals.could_be_total(cells))

    def _filled_rows(self) -> Iterator[Row]:
        after_gap = False
        for row in self._source.rows:
            if is_filled := any(row[1]) or self._source.format == "sqlite":
                if after_gap:
                    self._gaps.add(row[0])
                yield row
            after_gap = not is_filled

    def _follows(self, cells: list[str], held: list[Row]) -> bool:
        """Whether it may belong with a total above it: by a name such as `Net`, or by standing as far to the right."""
        at = _indent(cells)
        is_aligned = bool(held and self._last_kept) and _indent(self._last_kept[-1][1]) < at == _indent(held[-1][1])
        return (is_aligned or is_summary(cells[at])) and label_of(cells) == cells[at]

    def _is_banner(self, row: Row) -> bool:
        """Whether it is one piece of text, merged across the table's columns."""
        if len(self.kinds) < 2 or not (spans := self._source.spans.get(row[0])) or sum(map(bool, row[1])) > 1:
            return False
        first, last = (spans.get(self._source.position(end(self.kinds))) for end in (min, max))
        return first is not None and first == last

    def _is_outside(self, cells: list[str]) -> bool:
        """Whether an empty column lies between the table and all that the row holds."""
        return not any(cells[: self.edge + 1])

    def _sift(self, rows: list[Row], *, at_end: bool) -> Iterator[Row]:
        in_footer = False
        for index, row in enumerate(rows):
            last = at_end and all(sum(map(bool, cells)) < 2 or label_of(cells) for _, cells in rows[index + 1 :])
            verdict = self.totals.judge(row[1], last=last, in_footer=in_footer, after_gap=row[0] in self._gaps)
            if verdict == "total":
                self._skip("as a total", row)
                in_footer = last
            elif self._is_note(row, last, in_footer):
                self._skip("as a note", row)
                in_footer = last
            else:
                if verdict == "doubtful":
                    self._skip("", row)
                yield self._keep(row)

    def _is_note(self, row: Row, last: bool, in_footer: bool) -> bool:
        number, cells = row
        first = next(cell for cell in cells if cell)
        alone = sum(map(bool, cells)) == 1
        if len(self.kinds) < 2:
            return last and number in self._gaps and bool(_FOOTNOTE.match(first))
        if _FOOTNOTE.match(first) and (alone or (last and len(cells) != self._width)):
            return last or len(cells) < self._needed
        if not last or not alone or cell_kind(first) != "text":
            return False
        misplaced = self.kinds.get(cells.index(first), "text") != "text"
        return in_footer or misplaced or number in self._gaps or len(cells) < self._needed

    def _keep(self, row: Row) -> Row:
        number, cells = row
        if len(cells) != self._width:
            if any(cells[self._width :]):
                raise PlanloopError(
                    "bad_table",
                    f"{self._source.name}, {self._source.unit} {number} has {len(cells)} cells under a header of "
                    f"{self._width}: {_shown(cells)}; put quotes around a value that holds {self._source.separator!r}",
                )
            if len(cells) < self._needed:
                self._skip("short", row)
            row = number, (cells + [""] * self._width)[: self._width]
        if spans := self._source.spans.get(number):
            row = number, self._spread(row[1], spans)
        self.totals.keep(row[1])
        self._last_kept.append(row)
        return row

    def _spread(self, cells: list[str], spans: dict[int, int]) -> list[str]:
        """Gives text that is merged across named columns of text to each of them."""
        cells = list(cells)
        for at in range(1, len(cells)):
            position = self._source.position(at)
            takes_text = self.columns[at] not in self.unnamed and self.kinds.get(at, "text") == "text"
            if spans.get(position, position) < position and takes_text and cell_kind(cells[at - 1]) == "text":
                cells[at] = cells[at - 1]
        return cells

    def _skip(self, reason: str, row: Row) -> None:
        self._skipped.setdefault(reason, []).append(row)


def _column_names(header: list[str], source: Source) -> list[str]:
    names: dict[str, str] = {}
    for index, cell in enumerate(header):
        name = base = " ".join(cell.split()) or f"column{source.position(index) + 1}"
        copies = itertools.count(2)
        while name.lower() in names:
            name = f"{base}_{next(copies)}"
        names[name.lower()] = name
    return list(names.values())


def _indent(cells: list[str]) -> int:
    return next(index for index, cell in enumerate(cells) if cell)


def _shown(cells: list[str]) -> str:
    return repr(", ".join(filter(None, cells))[:60])
