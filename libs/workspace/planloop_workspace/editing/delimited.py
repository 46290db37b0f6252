"""Changes a CSV file or a plain list, and keeps the bytes of every line that the change does not touch."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial

from planloop_contracts.base import PlanloopError
from planloop_workspace.editing.formula_guard import guarded
from planloop_workspace.editing.model import TableEdit, Value
from planloop_workspace.editing.spelling import Spelling, spelling_of
from planloop_workspace.tables.located import FileTable
from planloop_workspace.tables.model import Conventions
from planloop_workspace.text import decode, encoding_of

_SAMPLE_ROWS = 50
_END_OF_FILE = b"\x1a"
_QUOTED = r' *+"(?:[^"]++|"")*+"'


def edit_delimited(data: bytes, name: str, table: FileTable, edit: TableEdit, conventions: Conventions) -> bytes:
    file = _Lines(data, name, table, conventions.legacy_encoding)
    writer = _RowWriter(file, table, edit, conventions.decimal_mark)
    changed = {row for row, _ in edit.cells}
    moves_columns = edit.new_columns != edit.columns
    lengths = {place: file.length(place) for place in (*edit.header_rows, *edit.rows, *table.skipped)}
    inner = {place + more for place, length in lengths.items() for more in range(1, length)}
    places = [place for place in range(1, len(file.lines) + 1) if place not in inner]
    first = min([*edit.header_rows, *edit.rows], default=1)
    written = []
    for place, index in _arranged(places, edit.rows, edit.new_rows, after=max(edit.header_rows, default=0)):
        if place is None or (index is not None and (index in changed or moves_columns)):
            assert index is not None
            written.append(writer.row(place, index))
        elif place in edit.header_rows and (moves_columns or edit.names):
            written.append(writer.header(place))
        elif moves_columns and place > first and len(table.skipped.get(place, ())) > max(1, max(edit.columns)):
            written.append(writer.other(place))
        else:
            written.append(file.raw(place, lengths.get(place, 1)))
    return file.joined(written)


def stored_lines(data: bytes, name: str, table: FileTable, conventions: Conventions) -> dict[int, list[str]]:
    """The rows from the header on, each cell with its padding."""
    file, rows = _Lines(data, name, table, conventions.legacy_encoding), {}
    place = min(table.header_rows, default=1)
    while place <= max(table.places, default=0):
        rows[place] = [re.sub(r'(?s)^ *"(.*)"$', r"\1", cell) for cell in file.cells(place)]
        place += file.length(place)
    return rows


def _arranged(
    places: Sequence[int], own: Sequence[int], order: Sequence[int | None], after: int
) -> Iterator[tuple[int | None, int | None]]:
    """The places in their new order, each with its index in `order`. Those that are not the table's `own` stay put.

    What is kept fills the places of what is kept, and what is new follows what it follows in `order`. With nothing
    kept, it comes at the first of its own places, or else `after` that one.
    """
    slots, owned = sorted(place for place in order if place is not None), set(own)
    groups: list[list[tuple[int | None, int]]] = [[]]
    is_first = True
    for index, place in enumerate(order):
        if place is not None and not is_first:
            groups.append([])
        is_first = is_first and place is None
        groups[-1].append((place, index))
    at = dict(zip(slots or own[:1] or [after], groups, strict=True))
    if after not in places and after in at:
        yield from at[after]
    for place in places:
        if place not in owned:
            yield place, None
        yield from at.get(place, ())


class _Lines:
    """A file's lines as bytes, and its rows as cells that still have their quotes and padding."""

    def __init__(self, data: bytes, name: str, table: FileTable, legacy_encoding: str | None) -> None:
        self.name = name
        self._codec, self._mark = encoding_of(data, name, legacy_encoding)
        text, body = decode(data, name, legacy_encoding), data[len(self._mark) :]
        self._is_wide = self._codec.startswith("utf-16")
        self._is_mixed = text != body.decode(self._codec, errors="replace")
        body = text.encode() if self._is_wide else body
        self._end = _END_OF_FILE * body.endswith(_END_OF_FILE)
        self.lines = body.removesuffix(self._end).splitlines(keepends=True)
        self.separator = table.separator
        """None for a plain list, which has no quotes either."""
        ends = Counter(line[len(line.rstrip(b"\r\n")) :] for line in self.lines[:_SAMPLE_ROWS])
        self._line_end = next((end for end, _ in ends.most_common() if end), b"\n")
        self._cell = re.compile(rf'(?:{_QUOTED}| *+(?!"))[^{re.escape(self.separator or ",")}]*')

    def length(self, place: int) -> int:
        """A row goes on over as many lines as a quoted cell in it does."""
        length = 1
        while b'"' in self.lines[place - 1] and place + length <= len(self.lines) and not self._split(place, length):
            length += 1
        return length

    def raw(self, place: int, length: int) -> bytes:
        return b"".join(self.lines[place - 1 : place - 1 + length])

    def cells(self, place: int) -> list[str]:
        return self._split(place, self.length(place))

    def _split(self, place: int, length: int) -> list[str]:
        """None, if a quote is still open."""
        text = self.raw(place, length).rstrip(b"\r\n").decode(self._codec_of(place), errors="surrogateescape")
        if self.separator is None:
            return [text]
        cells, start = [], 0
        while found := self._cell.match(text, start):
            cells.append(found[0])
            if (start := found.end() + 1) > len(text):
                return cells
        return []

    def _codec_of(self, place: int | None) -> str:
        line = self.lines[place - 1] if place else b""
        is_utf8 = self._is_wide or (self._is_mixed and line.decode(errors="ignore").encode() == line)
        return "utf-8" if is_utf8 else self._codec

    def line(self, place: int | None, text: str) -> bytes:
        """In the encoding and with the end of the row that it replaces."""
        raw = self.raw(place, self.length(place)) if place else b""
        try:
            return text.encode(self._codec_of(place), errors="surrogateescape") + raw[len(raw.rstrip(b"\r\n")) :]
        except UnicodeEncodeError as error:
            lacked = error.object[error.start]
            raise PlanloopError("cannot_keep", f"{self.name} is in {self._codec}, which has no {lacked!r}") from None

    def joined(self, rows: list[bytes]) -> bytes:
        body = b"".join(row if row.endswith((b"\r", b"\n")) else row + self._line_end for row in rows)
        if self.lines and not self.lines[-1].endswith((b"\r", b"\n")):
            body = body.removesuffix(b"\n").removesuffix(b"\r")
        body += self._end
        return self._mark + (body.decode().encode(self._codec) if self._is_wide else body)


class _RowWriter:
    """Writes cells as their neighbours are written."""

    def __init__(self, file: _Lines, table: FileTable, edit: TableEdit, decimal_mark: str | None) -> None:
        self._file, self._table, self._edit = file, table, edit
        self._sample = [file.cells(place) for place in table.places[:_SAMPLE_ROWS]]
        self._header = file.cells(edit.header_rows[-1]) if edit.header_rows else []
        self._width = len(self._header or next(iter(self._sample), ()))
        self._is_alone = len(edit.new_columns) == 1
        # A file of one column shows no separator.
        self._shows_separator = (file.separator is not None and file.separator in ",;\t|") or self._width > 1
        usual = "," if file.name.lower().endswith(".csv") else "\t"
        self._separator = (file.separator or usual) if self._shows_separator else usual
        self._spelling: Callable[[int | None], Spelling] = cache(partial(spelling_of, table, decimal_mark))
        self._style: Callable[[int | None, bool], tuple[str, bool]] = cache(self._style_of)

    def row(self, place: int | None, index: int) -> bytes:
        cells = self._edit.cells

        def cell(column: int, old: str | None) -> str | None:
            return self._cell(column, cells[index, column], old) if (index, column) in cells else None

        return self._line(place, cell)

    def header(self, place: int) -> bytes:
        names = self._edit.names if place == self._edit.header_rows[-1] else {}
        last = self._header[-1]
        is_quoted = all(cell.lstrip().startswith('"') for cell in self._header if cell)

        def cell(column: int, old: str | None) -> str | None:
            padding = _padding(last if old is None else old) if column else ""
            return padding + self._quoted(guarded(names[column]), is_quoted) if column in names else None

        return self._line(place, cell)

    def other(self, place: int) -> bytes:
        """A total, whose cells must stay under their columns."""
        return self._line(place, lambda *_: None)

    def _line(self, place: int | None, cell: Callable[[int, str | None], str | None]) -> bytes:
        """`cell` gives the text for a column of the new order, or None where that does not change."""
        edit, old = self._edit, self._file.cells(place) if place else []
        positions = range(max(len(old) or self._width, max(edit.columns) + 1))
        cells = []
        for position, column in _arranged(positions, edit.columns, edit.new_columns, after=-1):
            before = old[position] if position is not None and position < len(old) else None
            if not self._shows_separator and not self._is_alone and before and not re.match(_QUOTED, before):
                before = self._quoted(before, False)
            after = None if column is None else cell(column, before)
            cells.append(before or "" if after is None else after)
        # A row that left out its last, empty cells goes on doing so.
        while edit.new_columns == edit.columns and 0 < len(old) < len(cells) and not cells[-1]:
            cells.pop()
        return self._file.line(place, self._separator.join(cells))

    def _cell(self, column: int, value: Value, old: str | None) -> str:
        position = self._edit.new_columns[column]
        text = self._spelling(position)(value, (old or "").strip(' "'))
        if self._file.separator is None:
            return text
        padding, is_quoted = self._style(position, isinstance(value, str))
        if old and old.strip():
            padding, is_quoted = padding and _padding(old), old.lstrip().startswith('"')
        if not text:
            return '""' * (is_quoted and self._quotes_empty_cells)
        return padding * bool(column) + self._quoted(guarded(text) if isinstance(value, str) else text, is_quoted)

    def _quoted(self, text: str, always: bool) -> str:
        is_punctuation = self._is_alone and not self._shows_separator and self._has_bare_commas
        needs = re.search('["\r\n]|^ ', text) or (self._separator in text and not is_punctuation)
        return '"' + text.replace('"', '""') + '"' if always or needs else text

    @cached_property
    def _has_bare_commas(self) -> bool:
        return any("," in row[0] and not re.match(_QUOTED, row[0]) for row in self._sample)

    @cached_property
    def _quotes_empty_cells(self) -> bool:
        return all(cell.strip() for row in self._sample for cell in row)

    def _style_of(self, position: int | None, is_text: bool) -> tuple[str, bool]:
        """The padding before a cell, and whether it is always in quotes: as in its column, or in those of its kind."""
        table = self._table
        alike = [
            other
            for index, other in enumerate(table.positions)
            if any(isinstance(row[index], str) for row in table.values[:_SAMPLE_ROWS]) == is_text
        ]
        for positions in ([] if position is None else [position], alike, table.positions):
            if cells := [row[p] for row in self._sample for p in positions if p < len(row) and row[p].strip()]:
                later = [cell for row in self._sample for cell in row[1:] if cell.strip()]
                return min(map(_padding, later), default=""), all(cell.lstrip().startswith('"') for cell in cells)
        return "", False


def _padding(cell: str) -> str:
    return " " * cell.startswith(" ")
