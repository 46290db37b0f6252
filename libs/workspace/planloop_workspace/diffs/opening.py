"""Whether a file opens as the type that its name promises."""

import io
import json
import posixpath
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.parsers import expat

from planloop_contracts.base import PlanloopError
from planloop_workspace.diffs.kinds import Kind, kind_of, suffix_of
from planloop_workspace.diffs.sheets import open_database, parquet_connection
from planloop_workspace.text import decode

SQLITE = b"SQLite format 3\0"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
"""Office's older formats, and its present ones under a password."""
_MAIN_FOLDERS: dict[Kind, str] = {"workbook": "xl/", "Word document": "word/", "presentation": "ppt/"}
_CHUNK_BYTES = 2**20


@contextmanager
def parsing() -> Iterator[None]:
    """Turns whatever a parser raises into `bad_document`, since their errors share no base class."""
    try:
        yield
    except (PlanloopError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".")[:200]
        raise PlanloopError("bad_document", cause or type(error).__name__) from None


def why_unopenable(path: str, data: bytes, legacy_encoding: str | None) -> str | None:
    """None if it opens, or if its name promises nothing."""
    try:
        with parsing():
            if kind := kind_of(path):
                _open(kind, path, data, legacy_encoding)
    except PlanloopError as error:
        return error.message
    return None


def _open(kind: Kind, path: str, data: bytes, legacy_encoding: str | None) -> None:
    if kind == "table":
        _open_table(path, data, legacy_encoding)
    elif kind == "JSON Lines file":
        for number, line in enumerate(decode(data, path, legacy_encoding).split("\n"), 1):
            try:
                json.loads(line.strip() or "0")
            except json.JSONDecodeError as error:
                raise ValueError(f"line {number}: {error.msg}") from None
    elif not data and kind != "SQLite database":
        raise ValueError("it is empty")
    elif kind == "JSON file":
        json.loads(decode(data, path, legacy_encoding))
    elif kind in _MAIN_FOLDERS or kind == "OpenDocument file":
        _open_office(kind, path, data)
    else:
        _OPENERS[kind](data)


def _open_table(path: str, data: bytes, legacy_encoding: str | None) -> None:
    from planloop_workspace.tables.files.sources import open_sources

    if data.startswith((b"PK\x03\x04", _COMPOUND_FILE)):
        raise ValueError("it is a workbook or an archive, not text")
    if not sum(any(cells) for source in open_sources(path, data, legacy_encoding) for _, cells in source.rows):
        raise ValueError("it is empty, without even a header")


def _open_office(kind: Kind, path: str, data: bytes) -> None:
    if data.startswith(_COMPOUND_FILE):
        if suffix_of(path) != ".xls":
            return
    elif suffix_of(path) == ".doc" and data.startswith(b"{\\rtf"):
        return
    elif not data.startswith(b"PK"):
        raise ValueError("it holds plain text or another format")
    else:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _read_members(archive, as_xml=True)
            if suffix_of(path).startswith(".od"):
                _require(archive, "mimetype", "content.xml", "META-INF/manifest.xml")
            else:
                _follow_links(archive, kind)
    if kind == "workbook":
        from python_calamine import CalamineWorkbook

        if not CalamineWorkbook.from_filelike(io.BytesIO(data)).sheet_names:
            raise ValueError("it has no sheet")


def _read_members(archive: zipfile.ZipFile, as_xml: bool) -> None:
    """Reading a member to its end checks its checksum."""
    for member in archive.infolist():
        if member.flag_bits & 1:  # It has a password.
            continue
        with archive.open(member) as part:
            if as_xml and member.file_size and member.filename.endswith((".xml", ".rels")):
                try:
                    expat.ParserCreate(namespace_separator=" ").ParseFile(part)
                except expat.ExpatError as error:
                    raise ValueError(f"its part {member.filename} is not XML: {error}") from None
            while part.read(_CHUNK_BYTES):
                pass


def _require(archive: zipfile.ZipFile, *names: str) -> None:
    present = {unquote(name).lower() for name in archive.namelist()}
    if missing := [name for name in names if unquote(name).lower() not in present]:
        raise ValueError(f"it lacks the part {missing[0]}")


def _follow_links(archive: zipfile.ZipFile, kind: Kind) -> None:
    """The main part must be of this kind, and the sheets or slides that it names must exist."""

    def targets(part: str, *types: str) -> list[str]:
        folder, name = posixpath.split(part)
        if (listing := posixpath.join(folder, "_rels", f"{name}.rels")) not in archive.namelist():
            return []
        links = (link for link in ElementTree.fromstring(archive.read(listing)) if link.get("Type", "").endswith(types))
        return [posixpath.normpath(posixpath.join("/", folder, link.get("Target", ""))).lstrip("/") for link in links]

    _require(archive, "[Content_Types].xml", "_rels/.rels")
    main = next(iter(targets("", "/officeDocument")), "")
    if not main.startswith(_MAIN_FOLDERS[kind]):
        raise ValueError("it holds another kind of document")
    _require(archive, main, *targets(main, "/worksheet", "/slide", "/sharedStrings", "/styles"))


def _open_pdf(data: bytes) -> None:
    import pypdfium2

    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            return
        raise ValueError("it is cut short, damaged or in another format") from None
    with pdf:
        for number in range(len(pdf)):
            pdf[number].close()


def _open_picture(data: bytes) -> None:
    from PIL import Image, UnidentifiedImageError

    # The process has a limit on memory instead.
    Image.MAX_IMAGE_PIXELS = None
    try:
        Image.open(io.BytesIO(data)).load()
    except UnidentifiedImageError:
        raise ValueError("it is in no known picture format") from None


def _open_svg(data: bytes) -> None:
    if ElementTree.fromstring(data).tag.rpartition("}")[2] != "svg":
        raise ValueError("it is XML of another kind")


def _open_database(data: bytes) -> None:
    if data and not data.startswith(SQLITE):
        raise ValueError("it holds plain text or another format")
    with closing(open_database(data)) as database:
        if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise ValueError(verdict)


def _open_parquet(data: bytes) -> None:
    with parquet_connection(data) as database:
        database.execute("SELECT max(hash(t)) FROM t").fetchall()


def _open_zip(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _read_members(archive, as_xml=False)


_OPENERS: dict[Kind, Callable[[bytes], None]] = {
    "PDF": _open_pdf,
    "picture": _open_picture,
    "SVG picture": _open_svg,
    "SQLite database": _open_database,
    "Parquet table": _open_parquet,
    "zip archive": _open_zip,
}
