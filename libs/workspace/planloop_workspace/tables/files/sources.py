"""Opens a file of any format as its tables."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.formats import kind_of
from planloop_workspace.tables.cells import typed_texts
from planloop_workspace.tables.files.delimited import delimited_sources
from planloop_workspace.tables.files.embedded import document_sources
from planloop_workspace.tables.files.forms import read_forms
from planloop_workspace.tables.files.logs import is_log, read_log
from planloop_workspace.tables.files.records import read_records
from planloop_workspace.tables.files.sqlite import database_sources, is_database
from planloop_workspace.tables.formats import Format, format_of, has_columns, is_plain_text
from planloop_workspace.tables.model import Remark
from planloop_workspace.tables.source import Lazy, Row, Source
from planloop_workspace.tables.spreadsheets import is_workbook, workbook_sources
from planloop_workspace.text import USUAL_ENCODING, decode, decode_pieces, encoding_of

_HTML = re.compile(
    r"\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)*+<(!doctype html|html|head|meta|body|style|table|div)\b", re.I | re.S
)
_XML = re.compile(r"\s*<(\?xml|!doctype)", re.IGNORECASE)


def open_sources(name: str, data: bytes, legacy_encoding: str | None) -> list[Source]:
    """At least one. The first is the one that a query calls `t`."""
    if is_database(data):
        return database_sources(name, data)
    kind = kind_of(name, data)
    if kind in ("pdf", "word", "slides", "opendocument", "html"):
        return document_sources(name, data, legacy_encoding)
    if is_workbook(data):
        return workbook_sources(name, data)
    if kind == "picture" or data.startswith((b"%PDF-", b"{\\rtf")):
        raise PlanloopError("bad_table", f"{name} is a document or a picture, not a table; read_file gives its text")
    codec, mark = encoding_of(data, name, legacy_encoding)
    sources = _text_sources(name, data, legacy_encoding, lambda: decode_pieces(data, name, codec, mark))
    if not legacy_encoding and not codec.startswith("utf") and codec != USUAL_ENCODING:
        for source in sources:
            text = f"{name} was read as {codec}; if its letters are wrong, set legacy_encoding."
            source.remarks.append(Remark(text=text))
    return sources


def open_source(name: str, data: bytes, legacy_encoding: str | None) -> Source:
    return open_sources(name, data, legacy_encoding)[0]


def _text_sources(
    name: str, data: bytes, legacy_encoding: str | None, decoded: Callable[[], Iterator[str]]
) -> list[Source]:
    def pieces() -> Iterator[str]:
        return (piece.lstrip("\ufeff").removesuffix("\x1a") for piece in decoded())

    start = next(pieces())
    if is_json(name, start):
        records, remarks = read_records("".join(pieces()), name)
        return [from_records(name, "json", list(enumerate(records, 1)), [Remark(text=text) for text in remarks])]
    if format_of(name) == "log" or (is_plain_text(name) and is_log(start)):
        fields, entries, remarks = read_log("".join(pieces()), name)
        return [from_records(name, "log", entries, [Remark(text=text, column="time") for text in remarks], fields)]
    if _HTML.match(start):
        return document_sources(name, data, legacy_encoding)
    if is_plain_text(name) and not has_columns(start) and (forms := read_forms("".join(pieces()))):
        return [from_records(name, "log", forms)]
    if _XML.match(start):
        raise PlanloopError("bad_table", f"{name} holds XML; save it as CSV or as an Excel workbook")
    return delimited_sources(name, pieces, len(data))


def text_of(name: str, data: bytes, legacy_encoding: str | None) -> str:
    return decode(data, name, legacy_encoding).lstrip("\ufeff").removesuffix("\x1a")


def is_json(name: str, text: str) -> bool:
    return format_of(name) == "json" or (format_of(name) == "log" and text.startswith('{"'))


def from_records(
    name: str,
    form: Format,
    records: Sequence[tuple[int, Mapping[str, object]]],
    remarks: Sequence[Remark] = (),
    fields: Sequence[str] = (),
) -> Source:
    keys = fields or list(dict.fromkeys(key for _, record in records for key in record))
    header = typed_texts([key.encode(errors="replace").decode() for key in keys], {})

    def read() -> Iterator[Row]:
        return ((number, typed_texts([record.get(key) for key in keys], source.stored)) for number, record in records)

    source = Source(name, form, Lazy(read), "record" if form == "json" else "line", header=header, remarks=[*remarks])
    return source
