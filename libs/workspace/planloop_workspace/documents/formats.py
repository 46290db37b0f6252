"""Which files are documents."""

from pathlib import PurePosixPath
from typing import Literal

from planloop_workspace.tables.formats import format_of
from planloop_workspace.tables.spreadsheets import is_workbook

Kind = Literal["pdf", "word", "workbook", "html", "picture", "slides", "opendocument"]
_SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "pdf": (".pdf",),
    "word": (".docx", ".doc"),
    "slides": (".pptx", ".pptm", ".ppt"),
    "opendocument": (".odt", ".odp", ".ott"),
    "html": (".html", ".htm", ".xhtml"),
    "picture": (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"),
}


def kind_by_name(name: str) -> Kind | None:
    path = PurePosixPath(name.lower())
    # While a document is open, Office keeps a lock file beside it under nearly the same name.
    if path.name.startswith("~$"):
        return None
    if format_of(name) == "spreadsheet":
        return "workbook"
    return next((kind for kind, suffixes in _SUFFIXES.items() if path.suffix in suffixes), None)


def kind_of(name: str, data: bytes) -> Kind | None:
    """None for what is plain text, or nothing that can be read. Programs export plain text under the name .xls."""
    kind = kind_by_name(name)
    if data.startswith(b"%PDF-") and (kind or not PurePosixPath(name).suffix):
        return "pdf"
    return None if kind == "workbook" and not is_workbook(data) else kind


def is_packed(name: str) -> bool:
    """Whether its text is nowhere to be seen in its bytes."""
    return kind_by_name(name) not in (None, "html")


def is_picture(name: str) -> bool:
    return kind_by_name(name) == "picture"
