"""The change to one file, in the form that suits its type. It parses the file, so it runs in a process with limits."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress

from planloop_contracts.base import PlanloopError
from planloop_contracts.files import FileChange
from planloop_contracts.limits import MIB
from planloop_contracts.phrases import counted, size_text
from planloop_workspace.diff import file_patch
from planloop_workspace.diffs.kinds import Kind, kind_of
from planloop_workspace.diffs.opening import SQLITE, parsing
from planloop_workspace.diffs.paragraphs import Paragraph, compare_paragraphs
from planloop_workspace.diffs.parts import HAS_PARTS, count_parts, parts_text
from planloop_workspace.diffs.sheets import (
    Sheet,
    database_sheets,
    delimited_sheets,
    json_sheets,
    parquet_sheets,
    workbook_sheets,
)
from planloop_workspace.diffs.tables import compare_tables
from planloop_workspace.diffs.wording import SEE_ALL, Bounds, inline
from planloop_workspace.text import decode, encoding_of

_PATCHED_BYTES = 4 * MIB
_TABLE_BYTES = 16 * MIB
_PATCH_LINES = 1000
_SHORT_PATCH_LINES = 30
_LINE_CHARACTERS = 2000
_PACKED_TABLES: dict[Kind, tuple[Callable[[bytes], dict[str, Sheet]], str]] = {
    "workbook": (workbook_sheets, "sheet"),
    "SQLite database": (database_sheets, "table"),
    "Parquet table": (parquet_sheets, "table"),
}
_DOCUMENTS: tuple[Kind, ...] = ("Word document", "presentation", "OpenDocument file", "PDF")
_TEXT_TABLES: tuple[Kind, ...] = ("table", "JSON file", "JSON Lines file")
_PACKED = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF-", b"PAR1", SQLITE)


def heading(change: FileChange, note: str = "") -> str:
    """One line that says what became of the file. It is all that is said of one that cannot be compared."""
    before, after = change.before, change.after
    verb = "changed" if before and after else "new" if after else "deleted"
    sizes = " → ".join(dict.fromkeys(size_text(entry.size) for entry in (before, after) if entry))
    mode = f", mode {before.mode:o} → {after.mode:o}" if before and after and before.mode != after.mode else ""
    line = f"=== {inline(change.path)}: {verb} {kind_of(change.path) or 'file'}, {sizes}{mode}"
    return f"{line}. {inline(note)}\n" if note else f"{line}\n"


def describe_file(change: FileChange, before: bytes, after: bytes, legacy_encoding: str | None, full: bool) -> str:
    """A version that does not exist is empty. Raises `bad_document` for a file that does not open."""
    kind, bounds = kind_of(change.path), Bounds(full)
    with parsing():
        if kind == "picture":
            sizes = [_picture_size(data) for data in (before, after) if data]
            return heading(change, f"{' → '.join(dict.fromkeys(sizes))} pixels." if sizes else "")
        if kind is None or kind in _TEXT_TABLES or not (before.startswith(_PACKED) or after.startswith(_PACKED)):
            try:
                old, new = (decode(data, change.path, legacy_encoding) for data in (before, after))
            except PlanloopError:
                return heading(change, "It is not text, so its content is not shown.")
            notes = list(_of_storage(change.path, before, after, legacy_encoding)) if before and after else []
            return _describe_text(change, old, new, notes, bounds)
        lines = _compare_packed(kind, change.path, before, after, bounds)
    if before and after and not lines:
        same = "cell" if kind in _PACKED_TABLES else "text" if kind in _DOCUMENTS else "file in it"
        return heading(change, f"No {same} differs; the change is elsewhere, such as in its formatting.")
    return heading(change) + _joined(lines)


def shortened_patch(patch: str, full: bool, most: int = _PATCH_LINES) -> str:
    if full:
        return patch
    lines = patch.removesuffix("\n").split("\n")
    shown = [line if len(line) <= _LINE_CHARACTERS else Bounds().text(line, _LINE_CHARACTERS) for line in lines[:most]]
    if rest := lines[most:]:
        removed, added = (sum(line.startswith(mark) for line in rest) for mark in "-+")
        shown.append(f"… and {counted(removed, 'more removed line')} and {added:,} added; {SEE_ALL}")
    return _joined(shown)


def _joined(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _picture_size(data: bytes) -> str:
    from PIL import Image, UnidentifiedImageError

    try:
        return "{} by {}".format(*Image.open(io.BytesIO(data)).size)
    except UnidentifiedImageError:
        raise ValueError("it is in no known picture format") from None


def _of_storage(path: str, before: bytes, after: bytes, legacy_encoding: str | None) -> Iterator[str]:
    """Changes that the text itself does not show."""
    encodings = [encoding_of(data, path, legacy_encoding) for data in (before, after)]
    old, new = (codec + " with a byte-order mark" * bool(mark) for codec, mark in encodings)
    # ASCII is the same in all of them.
    if old != new and not ((before.isascii() or after.isascii()) and encodings[0][1] == encodings[1][1]):
        yield f"~ Encoding: {old} → {new}"
    ends = ["CRLF" if b"\r\n" in data else "LF" for data in (before, after) if b"\n" in data]
    if len(set(ends)) == 2 and "utf-16" not in old + new:
        yield f"~ Line ends: {' → '.join(ends)}"


def _describe_text(change: FileChange, old: str, new: str, notes: list[str], bounds: Bounds) -> str:
    """A table is shown by its cells, and by its lines too while those are few."""
    size = max(len(old), len(new))
    cells = None
    if kind_of(change.path) in _TEXT_TABLES and size <= _TABLE_BYTES:
        with suppress(ValueError, PlanloopError, RecursionError):
            cells = _compare_text_tables(change.path, old, new, bounds)
    if cells and not bounds.full:
        is_short = size <= _PATCHED_BYTES and len(set(old.split("\n")) ^ set(new.split("\n"))) <= _SHORT_PATCH_LINES
        patch = file_patch(change, old, new) if is_short and abs(old.count("\n") - new.count("\n")) < 99 else ""
        if not patch or patch.count("\n") > _SHORT_PATCH_LINES or len(patch) > _LINE_CHARACTERS:
            return heading(change) + _joined([*notes, *cells])
    if size > _PATCHED_BYTES:
        lines = [[(f"line {n}", line) for n, line in enumerate(text.splitlines(), 1)] for text in (old, new)]
        return heading(change) + _joined([*notes, *(cells or compare_paragraphs(lines[0], lines[1], "line", bounds))])
    most = _PATCH_LINES
    if cells == [] and old and new:
        notes, most = [*notes, "  No value differs, only how they are written."], _SHORT_PATCH_LINES
    said = [*notes, *(cells if cells and old and new else [])]
    patch = file_patch(change, old, new) if old != new or not said else ""
    return (heading(change) + _joined(said) if said else "") + (patch and shortened_patch(patch, bounds.full, most))


def _compare_text_tables(path: str, old: str, new: str, bounds: Bounds) -> list[str] | None:
    """None for JSON that holds no table."""
    from planloop_workspace.tables.files.delimited import separator_of

    if (kind := kind_of(path)) != "table":
        before, after = (json_sheets(text, kind == "JSON Lines file") if text else {} for text in (old, new))
        if (old and not before) or (new and not after):
            return None
        return compare_tables(before, after, "list", bounds)
    marks = [text and separator_of(text) for text in (old, new)]
    before, after = (delimited_sheets(text, mark) if text else {} for text, mark in zip((old, new), marks, strict=True))
    is_other = marks[0] != marks[1] and all(mark in text and mark for mark, text in zip(marks, (old, new), strict=True))
    return [*[f"~ Separator: {marks[0]!r} → {marks[1]!r}"] * is_other, *compare_tables(before, after, "table", bounds)]


def _compare_packed(kind: Kind, path: str, before: bytes, after: bytes, bounds: Bounds) -> list[str]:
    if kind in _PACKED_TABLES:
        read, noun = _PACKED_TABLES[kind]
        lines = compare_tables(read(before) if before else {}, read(after) if after else {}, noun, bounds)
    elif kind in _DOCUMENTS:
        noun = "line" if kind == "PDF" else "paragraph"
        lines = compare_paragraphs(_paragraphs(path, before), _paragraphs(path, after), noun, bounds)
    else:
        old, new = _members(before), _members(after)
        names = [name for name in {**old, **new} if old.get(name) != new.get(name)]
        marks = {name: "+" if name not in old else "-" if name not in new else "~" for name in names}
        lines = bounds.lines(names, "file", lambda name: f"{marks[name]} {bounds.text(name)}")
    if kind in HAS_PARTS:
        had, has = count_parts(before), count_parts(after)
        del had["formula"], has["formula"]  # The cells show them.
        lines += [f"- {parts_text(count, noun)} removed" for noun, count in (had - has).items()]
        lines += [f"+ {parts_text(count, noun)} added" for noun, count in (has - had).items()]
    return lines


def _members(data: bytes) -> dict[str, int]:
    members = zipfile.ZipFile(io.BytesIO(data)).infolist() if data else []
    return {member.filename: member.CRC for member in members if not member.is_dir()}


def _paragraphs(path: str, data: bytes) -> list[Paragraph]:
    from planloop_workspace.documents.read import read_document

    if not data:
        return []
    if not data.startswith(_PACKED):
        pages, is_paged = [decode(data, path)], False
    else:
        document = read_document(data, path)
        pages, is_paged = document.pages, document.is_paged
    paragraphs: list[Paragraph] = []
    unit = "page" if kind_of(path) == "PDF" else "slide"
    section = ""
    for number, page in enumerate(pages, 1):
        for line in filter(str.strip, page.split("\n")):
            place = f"{unit} {number}" if is_paged else f"paragraph {len(paragraphs) + 1}{section}"
            paragraphs.append((place, line))
            if title := re.fullmatch(r"#+ (.+)", line):
                section = f", under {title[1]}"
    return paragraphs
