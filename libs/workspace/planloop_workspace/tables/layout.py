"""Tells a table's data from what people put around it: titles, repeated headers, totals and footnotes."""

import itertools
import math
import re
from collections.abc import Iterator

from planloop_contracts.base import PlanloopError
from planloop_workspace.tables.header import cell_kind, find_header, is_units, usual_kinds
from planloop_workspace.tables.sources import Row, Source

_HEAD_ROWS = 200
_TAIL_ROWS = 20
_SUMMED_ROWS = 2000
_TOTAL = (
    r"(?:(?:grand|sub|overall)[- ]?)?totals?|sum|summe|zwischensumme|(?:ins)?gesamt(?:summe|ergebnis)?"
    r"|totale|totaal|totalt|summa|suma|soma|razem|total (?:général|general|geral)|sous-total|итого|合计|合計"
)
_IS_TOTAL = re.compile(rf"\W*(?:{_TOTAL})\W*", re.IGNORECASE)
_HAS_TOTAL = re.compile(rf"\b(?:{_TOTAL})\b", re.IGNORECASE)
_MAY_BE_TOTAL = re.compile("tota|sum|soma|gesamt|razem|итого|合")
_STATISTIC = re.compile(r"(?:average|mean|median|count|min(?:imum)?|max(?:imum)?|mittelwert):?", re.IGNORECASE)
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
        self._seen: list[list[str]] = []
        self._count = 0
        self._rows = self._filled_rows()
        head = list(itertools.islice(self._rows, _HEAD_ROWS))
        if not head and not source.header:
            raise PlanloopError("empty_table", f"{source.name} is empty")
        start, named = (0, False) if source.header else find_header(head, self._gaps)
        self._skipped["above the header"] = head[:start]
        self._header = source.header or (head[start][1] if named else [])
        self.header_rows = [head[start][0]] if named else []
        self._head = head[start + named :]
        self._kinds = usual_kinds(self._head[:100])
        if named and self._head and is_units(self._head[0][1], usual_kinds(self._head[1:100])):
            self._skip("as a row of units", self._head.pop(0))
        if not self._head:
            source.remarks.append(f"{source.name} has a header and no rows.")
        self._width = len(self._header) or max(len(cells) for _, cells in self._head)
        self._needed = max((place + 1 for place, cell in enumerate(self._header) if cell), default=0)
        self.columns = _column_names(self._header + [""] * (self._width - len(self._header)))
        self.unnamed = {name for name, cell in itertools.zip_longest(self.columns, self._header) if not cell}
        if not self._header:
            source.remarks.append(f"{source.name} has no header, so its columns are column1, column2 and so on.")

    def data(self) -> Iterator[Row]:
        """Rows with one cell for each column. Once they are spent, the source's remarks say what was skipped."""
        rows = itertools.chain(self._head, self._rows)
        if self._source.header:
            yield from rows
            return
        # Rows that would be a footer if nothing but others like them came after.
        held: list[Row] = []
        for row in rows:
            cells = row[1]
            if cells == self._header:
                self._skip("as a repeat of the header", row)
            elif self._is_plain(cells):
                if held:
                    yield from self._sift(held, at_end=False)
                    held = []
                yield self._keep(row)
            else:
                held.append(row)
                if len(held) > _TAIL_ROWS:
                    yield from self._sift([held.pop(0)], at_end=False)
        yield from self._sift(held, at_end=True)
        self._report()

    @property
    def skipped(self) -> dict[int, list[str]]:
        """The rows that hold something and are not data, by their places, once `data` is spent."""
        return dict(sorted(row for why, rows in self._skipped.items() if why not in ("", "short") for row in rows))

    def _filled_rows(self) -> Iterator[Row]:
        after_gap = False
        for row in self._source.rows:
            if any(row[1]):
                if after_gap:
                    self._gaps.add(row[0])
                yield row
            after_gap = not any(row[1])

    def _is_plain(self, cells: list[str]) -> bool:
        if len(cells) != self._width or "" in cells:
            filled = [cell for cell in cells if cell]
            if len(filled) < 2 or len(cells) != self._width or not cells[min(self._kinds, default=0)]:
                return False
            cells = filled
        return not _MAY_BE_TOTAL.search(" ".join(cells[:2]).lower()) and not _FOOTNOTE.match(cells[0])

    def _sift(self, rows: list[Row], *, at_end: bool) -> Iterator[Row]:
        in_footer = False
        for index, row in enumerate(rows):
            last = at_end and all(sum(map(bool, cells)) < 2 or self._label(cells) for _, cells in rows[index + 1 :])
            if self._is_total(row, last, in_footer):
                self._skip("as a total", row)
                in_footer = last
            elif self._is_note(row, last, in_footer):
                self._skip("as a note", row)
                in_footer = last
            else:
                yield self._keep(row)

    def _label(self, cells: list[str]) -> str | None:
        """The one piece of text in a row that otherwise holds only numbers."""
        words = [cell for cell in cells if cell_kind(cell) in ("text", "date") and cell.strip("-")]
        return words[0] if len(words) == 1 else None

    def _is_total(self, row: Row, last: bool, in_footer: bool) -> bool:
        number, cells = row
        if not self._count or "number" not in map(cell_kind, cells):
            return False
        lacks_text = any(kind != "number" and not any(cells[place : place + 1]) for place, kind in self._kinds.items())
        label = self._label(cells)
        if label is None:
            labelled = [cell for cell in cells if cell_kind(cell) == "text"]
            if any(map(_IS_TOTAL.fullmatch, labelled)):
                return self._adds_up(cells) or (lacks_text and len(labelled) == 2)
            return last and not labelled and lacks_text and self._count > 1 and self._adds_up(cells)
        if _STATISTIC.fullmatch(label):
            return in_footer
        if not _HAS_TOTAL.search(label):
            return False
        misplaced = lacks_text or self._kinds.get(cells.index(label), "text") != "text"
        if _IS_TOTAL.fullmatch(label) and (last or misplaced or label.lower().startswith("sub")):
            return True
        if (misplaced and (last or label.lower().endswith("total"))) or (self._count > 1 and self._adds_up(cells)):
            return True
        if last or _IS_TOTAL.fullmatch(label):
            self._skipped.setdefault("", []).append((number, cells))
        return False

    def _adds_up(self, cells: list[str]) -> bool:
        """Whether one of its numbers is the sum of the column above it, with either decimal mark."""
        return self._count == len(self._seen) and any(
            math.isclose(sum(_amount(row[place], mark) for row in self._seen), total, abs_tol=0.011)
            for place, cell in enumerate(cells[: self._width])
            for mark in ".,"
            if self._kinds.get(place) == "number" and (total := _amount(cell, mark))
        )

    def _is_note(self, row: Row, last: bool, in_footer: bool) -> bool:
        number, cells = row
        first = next(cell for cell in cells if cell)
        alone = sum(map(bool, cells)) == 1
        if len(self._kinds) < 2:
            return last and number in self._gaps and bool(_FOOTNOTE.match(first))
        if _FOOTNOTE.match(first) and (alone or (last and len(cells) != self._width)):
            return last or len(cells) < self._needed
        if not last or not alone or cell_kind(first) != "text":
            return False
        misplaced = self._kinds.get(cells.index(first), "text") != "text"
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
                self._skipped.setdefault("short", []).append(row)
            row = number, (cells + [""] * self._width)[: self._width]
        self._count += 1
        if self._count <= _SUMMED_ROWS:
            self._seen.append(row[1])
        return row

    def _skip(self, reason: str, row: Row) -> None:
        self._skipped.setdefault(reason, []).append(row)

    def _report(self) -> None:
        source = self._source
        for reason, rows in self._skipped.items():
            if rows:
                number, cells = rows[0]
                more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
                which = f"{source.unit} {number} ({_shown(cells)}){more}"
                sentence = {
                    "": f"kept {which} as data, though it may be a total",
                    "short": f"too few cells in {which}, so the last columns are empty there",
                }.get(reason, f"skipped {which} {reason}")
                source.remarks.append(f"{source.name}: {sentence}.")


def _column_names(header: list[str]) -> list[str]:
    names: dict[str, str] = {}
    for place, cell in enumerate(header, 1):
        name = base = " ".join(cell.split()) or f"column{place}"
        copies = itertools.count(2)
        while name.lower() in names:
            name = f"{base}_{next(copies)}"
        names[name.lower()] = name
    return list(names.values())


def _amount(cell: str, mark: str) -> float:
    try:
        return float(re.sub(f"[^-0-9{mark}]", "", cell).replace(",", "."))
    except ValueError:
        return 0.0


def _shown(cells: list[str]) -> str:
    return repr(", ".join(filter(None, cells))[:60])
