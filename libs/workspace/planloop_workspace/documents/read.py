"""A file of any format as text."""

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.formats import Kind, kind_of
from planloop_workspace.documents.html import read_html
from planloop_workspace.documents.model import Document, Ocr
from planloop_workspace.documents.pdf import read_pdf
from planloop_workspace.documents.scans import read_picture
from planloop_workspace.documents.word import read_word
from planloop_workspace.tables.spreadsheets import workbook_text
from planloop_workspace.text import decode

_CALLED: dict[Kind, str] = {
    "pdf": "a PDF",
    "word": "a Word document",
    "workbook": "a workbook",
    "html": "HTML",
    "picture": "a picture",
}


def read_document(data: bytes, name: str, legacy_encoding: str = "cp1252", ocr: Ocr | None = None) -> Document:
    """A document that yields no text is an error, and never an empty result. Not for use from several threads."""
    if (kind := kind_of(name, data)) is None:
        return Document(pages=[decode(data, name, legacy_encoding)])
    if not data:
        raise PlanloopError("bad_document", f"{name} is an empty file")
    try:
        document = _read(kind, data, name, legacy_encoding, ocr)
    except (PlanloopError, MemoryError):
        raise
    except Exception as error:  # The parsers' errors share no base class.
        cause = str(error).rstrip(".")[:200] or type(error).__name__
        raise PlanloopError("bad_document", f"{name} does not open as {_CALLED[kind]} ({cause})") from None
    if not document.text.strip():
        raise PlanloopError("bad_document", f"{name} holds no text that can be read")
    return document


def _read(kind: Kind, data: bytes, name: str, legacy_encoding: str, ocr: Ocr | None) -> Document:
    match kind:
        case "pdf":
            return read_pdf(data, name, ocr)
        case "picture":
            return read_picture(data, name, ocr)
        case "word":
            return Document(pages=[read_word(data, name)])
        case "workbook":
            return Document(pages=[workbook_text(data, name)])
        case "html":
            return Document(pages=[read_html(data, name, legacy_encoding)])
