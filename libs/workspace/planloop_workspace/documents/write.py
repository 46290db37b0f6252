"""Text as a real Word or PDF file."""

import io
from collections.abc import Mapping
from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.blocks import text_of
from planloop_workspace.documents.markdown import TABLE_RULE, Line, cleaned, parse
from planloop_workspace.documents.pdf.make import is_styled, made_as, make_pdf
from planloop_workspace.documents.pdf.read import read_pdf
from planloop_workspace.documents.pictures import Marks, marked
from planloop_workspace.documents.read import opening
from planloop_workspace.documents.word.edit import edit_word
from planloop_workspace.documents.word.make import is_as_made, make_word, packed, saved_parts
from planloop_workspace.documents.word.pictures import PROPERTIES, place_pictures
from planloop_workspace.documents.word.read import WordFile


def make_document(name: str, text: str, pictures: Mapping[str, bytes] | None = None) -> bytes:
    """A new .docx or .pdf file, of Markdown or plain text. `pictures` are those that it names, by their addresses."""
    text, marks = marked(text, pictures or {})
    return make_pdf(name, parse(text), marks) if _is_pdf(name) else make_word(parse(text), marks)


def edit_document(name: str, data: bytes, text: str, pictures: Mapping[str, bytes] | None = None) -> bytes:
    """The file, changed to read as `text`. Raises `cannot_keep` where that would cost it what text cannot carry."""
    with_marks, marks = marked(text, pictures := pictures or {})
    with opening("pdf" if _is_pdf(name) else "word", data, name):
        if _is_pdf(name):
            return _edit_pdf(name, data, text, pictures)
        if not is_as_made(data):
            return _with_pictures(edit_word(data, name, with_marks), marks)
        # All that it holds came from text, so other Markdown may take its place.
        file = WordFile(data, name)
        lines = set(filter(None, text_of(file.blocks()).split("\n")))
        held = {each.get("name") for each in file.document.element.iter(PROPERTIES)}
        is_edit = 2 * len(lines.intersection(cleaned(text).split("\n"))) >= len(lines) > 0
        if is_edit and (held - set(pictures) or not (held or _has_own_formatting(text))):
            return _with_pictures(edit_word(data, name, with_marks, may_drop_tables=True), marks)
    return make_document(name, text, pictures)


def _with_pictures(data: bytes, marks: Marks) -> bytes:
    import docx

    if not marks:
        return data
    place_pictures(document := docx.Document(io.BytesIO(data)), marks)
    return packed(saved_parts(document))


def _is_pdf(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() == ".pdf"


def _has_own_formatting(text: str) -> bool:
    """Whether it has Markdown that the reader of documents never writes."""
    lines = (block for block in parse(text) if isinstance(block, Line))
    is_emphasised = any(any(look._replace(is_struck=False)) for line in lines for _, look in line.letters)
    return is_emphasised or any(map(TABLE_RULE.fullmatch, text.split("\n")))


def _edit_pdf(name: str, data: bytes, text: str, pictures: Mapping[str, bytes]) -> bytes:
    origin = made_as(data)
    try:
        if read_pdf(data, name, None).text.split() == text.split() != []:
            return data
    except PlanloopError as error:
        if error.code != "needs_ocr":
            raise
    loses_pictures = b"/Subtype /Image" in data and not pictures
    if not loses_pictures and (origin == "plain" or (origin and is_styled(parse(text)))):
        return make_document(name, text, pictures)
    lost = "headings and emphasis" if origin and not loses_pictures else "layout, fonts and pictures"
    raise PlanloopError(
        "cannot_keep",
        f"{name} cannot take this text without losing its {lost}; save under another name, or set replace",
    )
