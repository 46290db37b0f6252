"""The tables inside documents."""

from planloop_workspace.documents.blocks import Table
from planloop_workspace.documents.formats import Kind, kind_of
from planloop_workspace.documents.html import html_tables
from planloop_workspace.documents.opendocument import read_opendocument
from planloop_workspace.documents.pdf.read import pdf_tables
from planloop_workspace.documents.read import opening
from planloop_workspace.documents.slides import read_slides
from planloop_workspace.documents.word.read import WordFile


def tables_in(name: str, data: bytes, legacy_encoding: str | None) -> list[list[list[str]]]:
    """Each table as rows of one length, with a merged cell's text in every place that it covers.

    A file that is no other kind of document is read as HTML, which programs also save under the name .xls.
    """
    kind = kind_of(name, data) or "html"
    with opening(kind, data, name):
        tables = _tables(kind, name, data, legacy_encoding)
    return [rows for table in tables if (rows := [row for row in table.rows if any(row)])]


def _tables(kind: Kind, name: str, data: bytes, legacy_encoding: str | None) -> list[Table]:
    match kind:
        case "pdf":
            return pdf_tables(data, name)
        case "word":
            return WordFile(data, name).tables()
        case "html":
            return html_tables(data, name, legacy_encoding)
        case "slides" | "opendocument":
            pages = (read_slides if kind == "slides" else read_opendocument)(data, name)
            return [block for page in pages for block in page if isinstance(block, Table)]
        case _:
            return []
