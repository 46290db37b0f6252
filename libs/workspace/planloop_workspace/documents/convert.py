"""Converts a document to another format, by way of Markdown."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Literal

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.formats import kind_of
from planloop_workspace.documents.html import read_html
from planloop_workspace.documents.markdown import with_ruled_tables
from planloop_workspace.documents.read import opening, read_document
from planloop_workspace.documents.web_page import make_page
from planloop_workspace.documents.word.as_markdown import word_as_markdown
from planloop_workspace.documents.write import make_document

Form = Literal["markdown", "text", "html", "word", "pdf"]
_FORMS: dict[str, Form] = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".txt": "text",
    ".html": "html",
    ".htm": "html",
    ".docx": "word",
    ".pdf": "pdf",
}
SUFFIXES = tuple(_FORMS)


def form_of(name: str) -> Form:
    if not (form := _FORMS.get(PurePosixPath(name).suffix.lower())):
        message = f"a document cannot be made as {name}; end it in .md, .docx, .html, .pdf or .txt"
        raise PlanloopError("bad_path", message)
    return form


def convert(
    name: str, data: bytes, target: str, pictures: Mapping[str, bytes], legacy_encoding: str | None = None
) -> tuple[dict[str, bytes], list[str]]:
    """The files to write, and warnings. `pictures` are those that the text names, by their addresses."""
    form, kind, place = form_of(target), kind_of(name, data), PurePosixPath(target)
    beside: dict[str, bytes] = {}
    warnings = []
    if kind == "word" and form != "text":
        with opening(kind, data, name):
            text, pictures, lost = word_as_markdown(data, name, f"{place.stem}_pictures")
        beside = {str(place.parent / address): picture for address, picture in pictures.items()}
        warnings = [f"The {each} of {name} were left out." for each in lost]
    elif kind == "html" and form != "text":
        with opening(kind, data, name):
            text = read_html(data, name, legacy_encoding, styled=True) + "\n"
    else:
        document = read_document(data, name, legacy_encoding)
        text, warnings = document.text, list(document.remarks)
        if kind and form == "markdown":
            text = with_ruled_tables(text) + "\n"
        if kind == "pdf" and (b"/Subtype /Image" in data or b"/Subtype/Image" in data):
            warnings.append(f"The pictures of {name} were left out.")
    if form in ("word", "pdf"):
        return {target: make_document(target, text, pictures)}, warnings
    if form == "html":
        return {target: make_page(target, text, pictures).encode()}, warnings
    return {target: text.encode(), **beside}, warnings
