"""The lines that describe a file or a group of files."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from planloop_contracts.phrases import size_text
from planloop_planner.look.opening import Opened
from planloop_workspace.code import is_code
from planloop_workspace.documents.formats import is_binary, is_picture, kind_by_name
from planloop_workspace.documents.placeholders import blanks_in
from planloop_workspace.outline import TableOutline
from planloop_workspace.tables.cells import are_sentences, csv_text
from planloop_workspace.tables.formats import is_table_only

Kind = Literal["table", "text", "code", "other"]
_TEXT_SUFFIXES = (".txt", ".md", ".markdown", ".rst", ".ics", ".tex")
_FIRST_NAMES = 3


@dataclass(frozen=True)
class Entry:
    name: str
    """The file, folder or glob that it describes."""
    files: Sequence[str]
    short: str
    longer: str = ""
    """With the names of more of its files."""
    sample: str = ""
    """Further lines, with some of its content."""


def kind_of(path: str, opened: Opened | None) -> Kind:
    if opened and opened.outline.tables:
        return "table"
    if is_code(path):
        return "code"
    if is_table_only(path) or kind_by_name(path) == "database":
        return "table"
    is_document = kind_by_name(path) and not is_picture(path)
    is_read = opened and opened.outline.text and not is_binary(path)
    return "text" if is_document or is_read or path.lower().endswith(_TEXT_SUFFIXES) else "other"


def sentence_columns(table: TableOutline) -> list[str]:
    columns = zip(table.columns, zip(*table.rows, strict=False), strict=False)
    return [name for name, cells in columns if are_sentences(cells)]


def blanks_of(path: str, text: str) -> list[str]:
    """A PDF cannot be filled, so its brackets are no placeholders."""
    return [] if kind_by_name(path) == "pdf" else blanks_in(text)


class Writer:
    """Words entries, the more fully the larger the budget."""

    def __init__(self, tokens: int) -> None:
        self.is_roomy = tokens >= 1500
        self._columns = max(14, tokens // 80)
        self._names = max(_FIRST_NAMES, tokens // 25)
        self._rows, self._cell = (5, 80) if self.is_roomy else (1, 24)
        self._opening, self._sample = (120, 800) if self.is_roomy else (50, 160)

    def file(self, path: str, opened: Opened | None, size: int) -> Entry:
        kind, seen = kind_of(path, opened), opened or Opened()
        shown = f"{path} ({size_text(size)})" if self.is_roomy and size else path
        if tables := seen.outline.tables:
            lines = [self._table(shown, table, seen.scale) for table in tables]
            samples = [self._first_rows(table, named=len(tables) > 1) for table in tables[: self._rows]]
            return Entry(path, [path], "\n".join(lines), sample="\n".join(filter(None, samples)))
        text = seen.outline.text
        if kind != "text" or not text.strip():
            label = "Other:" if kind == "other" else kind.title()
            sample = _indented(text[: self._sample].splitlines()) if self.is_roomy else ""
            return Entry(path, [path], f"{label} {shown}", sample=sample)
        if blanks := blanks_of(path, text):
            line = f"Template {shown}, with the blanks {_some(blanks, self._columns)}"
            return Entry(path, [path], line, sample=_indented(text[: self._sample].splitlines()) * self.is_roomy)
        flat = " / ".join(" ".join(line.split()) for line in text.splitlines() if line.strip())
        short, longer = (f"Text {shown}: {_cut(flat, most)}" for most in (self._opening, self._sample))
        return Entry(path, [path], short, longer)

    def tables(self, glob: str, files: Sequence[str], table: TableOutline) -> Entry:
        line = f"Tables {glob} ({len(files):,} files): {_some(table.columns, self._columns)}"
        longer = f"{line}\n  files: {_some(files, self._names if len(files) <= self._names else _FIRST_NAMES)}"
        return Entry(glob, files, line, longer, self._first_rows(table, named=False))

    def group(self, kind: Kind, folder: str, suffix: str, files: Sequence[str], first: Opened | None) -> Entry:
        """Files of one folder and type, with the likeliest first."""
        place = f"{folder}/" if folder else f"*{suffix}"
        label = {"table": "Tables", "text": "Documents", "code": "Code", "other": "Other:"}[kind]
        names = [path.rpartition("/")[2] for path in files[: self._names + 1]]
        start = f"{label} {place} ({len(files):,} {f'{suffix} ' * bool(suffix)}files): "
        short, longer = (start + _some(names, most) for most in (_FIRST_NAMES, self._names))
        opening = " ".join(first.outline.text.split()) if first and kind == "text" else ""
        return Entry(place, files, short, longer, opening and f"  {files[0]}: {_cut(opening, self._sample)}")

    def _table(self, shown: str, table: TableOutline, scale: float) -> str:
        rows = f"{table.row_count:,}" if scale == 1 else f"about {float(f'{table.row_count * scale:.2g}'):,.0f}"
        sheet = f", sheet {table.sheet}" if table.sheet else ""
        worded = sentence_columns(table)
        columns = [name + " (sentences)" * (name in worded) for name in table.columns]
        return f"Table {shown}{sheet}, {rows} row{'s' * (rows != '1')}: {_some(columns, self._columns)}"

    def _first_rows(self, table: TableOutline, *, named: bool) -> str:
        rows = [[_cut(cell, self._cell) for cell in row[: self._columns]] for row in table.rows[: self._rows]]
        lines = [f"row: {csv_text([row])}" for row in rows]
        if self.is_roomy:
            lines[:0] = [
                *([f"sheet {table.sheet}:"] * named),
                *([f"types: {_some(table.types, self._columns)}"] * bool(table.types)),
                *([f"the header is in row {table.header_row}"] * ((table.header_row or 1) > 1)),
                *(f"row {place} is not data: {_cut(text, self._cell)}" for place, text in table.skipped.items()),
            ]
        return _indented(lines)


def _some(names: Sequence[str], most: int) -> str:
    return ", ".join([*(_cut(name, 255) for name in names[:most]), *["..."] * (len(names) > most)])


def _cut(text: str, most: int) -> str:
    text = " ".join(text.splitlines())
    return text if len(text) <= most else f"{text[:most].rstrip()}..."


def _indented(lines: Sequence[str]) -> str:
    return "\n".join(f"  {line}" for line in lines if line.strip())
