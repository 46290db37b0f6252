"""A file of any format as text."""

from collections.abc import Iterator
from contextlib import contextmanager

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.blocks import text_of
from planloop_workspace.documents.formats import Kind, kind_of
from planloop_workspace.documents.html import read_html
from planloop_workspace.documents.mail import read_mail
from planloop_workspace.documents.model import Document, Ocr
from planloop_workspace.documents.opendocument import read_opendocument
from planloop_workspace.documents.pdf.read import read_pdf
from planloop_workspace.documents.scans import read_picture
from planloop_workspace.documents.slides import read_slides
from planloop_workspace.documents.word.read import WordFile
from planloop_workspace.tables.files.sqlite import database_text
from planloop_workspace.tables.spreadsheets import workbook_text
from planloop_workspace.text import decode

_CALLED: dict[Kind, str] = {
    "pdf": "a PDF",
    "word": "a Word document",
    "workbook": "a workbook",
    "html": "HTML",
    "picture": "a picture",
    "slides": "slides",
    "mail": "email",
    "database": "a SQLite database",
    "opendocument": "an OpenDocument file",
}
_ATTACHMENT_DEPTH = 4


def read_document(
    data: bytes,
    name: str,
    legacy_encoding: str | None = None,
    ocr: Ocr | None = None,
    all_headers: bool = False,
    depth: int = 0,
) -> Document:
    """A document that yields no text is an error, and never an empty result. Not for use from several threads.

    `all_headers` is for email, and `depth` counts the messages that this file is an attachment of.
    """

    def read_attachment(content: bytes, title: str) -> Document:
        if depth >= _ATTACHMENT_DEPTH:
            raise PlanloopError("limit_exceeded", f"{title} lies inside more than {_ATTACHMENT_DEPTH} messages")
        return read_document(content, title, legacy_encoding, ocr, all_headers, depth + 1)

    if (kind := kind_of(name, data)) is None:
        return Document(pages=[decode(data, name, legacy_encoding)])
    with opening(kind, data, name):
        if kind == "mail":
            document = read_mail(data, name, legacy_encoding, read_attachment, all_headers)
        else:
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
        case "database":
            return Document(pages=[database_text(data, name)])
        case _:
            pages = (read_slides if kind == "slides" else read_opendocument)(data, name)
            is_paged = kind == "slides" or len(pages) > 1
            return Document(pages=list(map(text_of, pages)), is_paged=is_paged, page_name="slide")
