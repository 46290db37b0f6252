"""Which files are documents."""

from pathlib import PurePosixPath
from typing import Literal

from planloop_workspace.tables.files.sqlite import is_database
from planloop_workspace.tables.formats import format_of
from planloop_workspace.tables.spreadsheets import is_workbook

Kind = Literal["pdf", "word", "workbook", "html", "picture", "slides", "opendocument", "mail", "database"]
MARKUP: tuple[Kind, ...] = ("html", "mail")
"""Stored as text, though not as the text that they are read as."""
_SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "pdf": (".pdf",),
    "word": (".docx", ".doc"),
    "slides": (".pptx", ".pptm", ".ppt"),
    "opendocument": (".odt", ".odp", ".ott"),
    "html": (".html", ".htm", ".xhtml"),
    "mail": (".eml", ".mbox"),
    "database": (".sqlite", ".sqlite3"),
    "picture": (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"),
}
_OTHER_BINARY = (
    *(".docm", ".dotx", ".ppsx", ".potx", ".xltx", ".odg", ".epub", ".msg", ".parquet"),
    *(".zip", ".gz", ".tgz", ".7z", ".rar", ".gif", ".heic", ".ico", ".mp3", ".mp4", ".wav"),
)


def kind_by_name(name: str) -> Kind | None:
    path = PurePosixPath(name.lower())
    # While a document is open, Office keeps a lock file beside it under nearly the same name.
    if path.name.startswith("~$"):
        return None
    if format_of(name) == "spreadsheet":
        return "workbook"
    return next((kind for kind, suffixes in _SUFFIXES.items() if path.suffix in suffixes), None)


def kind_of(name: str, data: bytes) -> Kind | None:
    """None for what is plain text, or nothing that can be read. Programs export text and HTML under the name .xls."""
    kind = kind_by_name(name)
    if is_database(data):
        return "database"
    if data.startswith(b"%PDF-") and (kind or not PurePosixPath(name).suffix):
        return "pdf"
    if kind == "workbook" and not is_workbook(data):
        start = data[:1024].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
        return "html" if start.startswith(b"<") and b"<table" in data[:200_000].replace(b"\0", b"").lower() else None
    return None if kind == "database" or (kind == "mail" and not data.strip()) else kind


def is_packed(name: str) -> bool:
    """Whether its text is nowhere to be seen in its bytes."""
    return kind_by_name(name) not in (None, *MARKUP)


def is_binary(name: str) -> bool:
    """Whether text saved under this name would be a broken file."""
    return is_packed(name) or name.lower().endswith(_OTHER_BINARY)


def takes_text(name: str) -> bool:
    """Whether text can be saved under this name, as it is or as a document made of it."""
    return not is_binary(name) or name.lower().endswith((".docx", ".pdf", ".xlsx", ".xlsm"))


def is_picture(name: str) -> bool:
    return kind_by_name(name) == "picture"


def is_word(name: str) -> bool:
    """Whether it is of the kind of Word file that can be made and edited."""
    return kind_by_name(name) == "word" and name.lower().endswith(".docx")


def is_whole_file(name: str, data: bytes) -> bool:
    """Whether these bytes already are a file of the binary type that the name asks for."""
    match PurePosixPath(name.lower()).suffix:
        case ".pdf":
            return b"%PDF-" in data[:1024] and b"%%EOF" in data and b"endobj" in data
        case ".docx" | ".xlsx" | ".pptx" as suffix:
            folder = {".docx": b"word/", ".xlsx": b"xl/", ".pptx": b"ppt/"}[suffix]
            # With a password, each is kept in the container of the old formats.
            return (data.startswith(b"PK\x03\x04") and folder in data) or data.startswith(b"\xd0\xcf\x11\xe0")
    return b"\0" in data
