"""A file of any format as text."""

from collections.abc import Iterator
from contextlib import contextmanager

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.blocks import text_of
from planloop_workspace.documents.formats import Kind, kind_of
from planloop_workspace.documents.html import read_html
from planloop_workspace.documents.model import Document, Ocr
from planloop_workspace.documents.opendocument import read_opendocument
from planloop_workspace.documents.pdf.read import read_pdf
from planloop_workspace.documents.scans import read_picture
from planloop_workspace.documents.slides import read_slides
from planloop_workspace.documents.word.read import WordFile
from planloop_workspace.tables.spreadsheets import workbook_text
from planloop_workspace.text import decode

_CALLED: dict[Kind, str] = {
    "pdf": "a PDF",
    "word": "a Word document",
    "workbook": "a workbook",
    "html": "HTML",
    "picture": "a picture",
    "slides": "slides",
    "opendocument": "an OpenDocument file",
}


def read_document(data: bytes, name: str, legacy_encoding: str | None = None, ocr: Ocr | None = None) -> Document:
    """A document that yields no text is an error, and never an empty result. Not for use from several threads."""
    if (kind := kind_of(name, data)) is None:
        return Document(pages=[decode(data, name, legacy_encoding)])
    with opening(kind, data, name):
        document = _read(kind, data, name, legacy_encoding, ocr)
    if not document.text.strip():
        raise PlanloopError("bad_document", f"{name} holds no text that can be read")
    return document


@contextmanager
def opening(kind: Kind, data: bytes, name: str) -> Iterator[None]:
    """Turns a parser's error into `bad_document`."""
    if not data:
        raise PlanloopError("bad_document", f"{name} is an empty file")
    try:
        yield
    except (PlanloopError, MemoryError):
        raise
    except Exception as error:  # The parsers' errors share no base class.
        cause = str(error).rstrip(".")[:200] or type(error).__name__
        raise PlanloopError("bad_document", f"{name} does not open as {_CALLED[kind]} ({cause})") from None


def _read(kind: Kind, data: bytes, name: str, legacy_encoding: str | None, ocr: Ocr | None) -> Document:
    match kind:
        case "pdf":
            return read_pdf(data, name, ocr)
        case "picture":
            return read_picture(data, name, ocr)
        case "word":
            return Document(pages=[text_of(WordFile(data, name).blocks())])
        case "workbook":
            return Document(pages=[workbook_text(data, name)])
        case "html":
            return Document(pages=[read_html(data, name, legacy_encoding)])
        case "slides" | "opendocument":
            pages = (read_slides if kind == "slides" else read_opendocument)(data, name)
            return Document(pages=list(map(text_of, pages)), is_paged=kind == "slides" or len(pages) > 1)
