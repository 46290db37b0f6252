"""Text as a real Word or PDF file."""

from pathlib import PurePosixPath

from planloop_contracts.base import PlanloopError
from planloop_workspace.documents.blocks import text_of
from planloop_workspace.documents.markdown import TABLE_RULE, Line, cleaned, parse
from planloop_workspace.documents.pdf.make import is_styled, made_as, make_pdf
from planloop_workspace.documents.pdf.read import read_pdf
from planloop_workspace.documents.read import opening
from planloop_workspace.documents.word.edit import edit_word
from planloop_workspace.documents.word.make import is_as_made, make_word
from planloop_workspace.documents.word.read import WordFile


def make_document(name: str, text: str) -> bytes:
    """A new .docx or .pdf file, of Markdown or plain text."""
    return make_pdf(name, parse(text)) if _is_pdf(name) else make_word(parse(text))


def edit_document(name: str, data: bytes, text: str) -> bytes:
    """The file, changed to read as `text`. Raises `cannot_keep` where that would cost it what text cannot carry."""
    with opening("pdf" if _is_pdf(name) else "word", data, name):
        if _is_pdf(name):
            return _edit_pdf(name, data, text)
        if not is_as_made(data):
            return edit_word(data, name, text)
        # All that it holds came from text, so other Markdown may take its place.
        lines = set(filter(None, text_of(WordFile(data, name).blocks()).split("\n")))
        is_edit = 2 * len(lines.intersection(cleaned(text).split("\n"))) >= len(lines) > 0
        if is_edit and not _has_own_formatting(text):
            return edit_word(data, name, text, may_drop_tables=True)
    return make_document(name, text)


def _is_pdf(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() == ".pdf"


def _has_own_formatting(text: str) -> bool:
    """Whether it has Markdown that the reader of documents never writes."""
    lines = (block for block in parse(text) if isinstance(block, Line))
    is_emphasised = any(any(look._replace(is_struck=False)) for line in lines for _, look in line.letters)
    return is_emphasised or any(map(TABLE_RULE.fullmatch, text.split("\n")))


def _edit_pdf(name: str, data: bytes, text: str) -> bytes:
    origin = made_as(data)
    try:
        if read_pdf(data, name, None).text.split() == text.split() != []:
            return data
    except PlanloopError as error:
        if error.code != "needs_ocr":
            raise
    if origin == "plain" or (origin and is_styled(parse(text))):
        return make_document(name, text)
    lost = "headings and emphasis" if origin else "layout, fonts and pictures"
    raise PlanloopError(
        "cannot_keep",
        f"{name} cannot take this text without losing its {lost}; save under another name, or set replace",
    )
