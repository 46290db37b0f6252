"""The type that a file's name promises."""

from pathlib import PurePosixPath
from typing import Literal

Kind = Literal[
    "workbook",
    "Word document",
    "presentation",
    "OpenDocument file",
    "PDF",
    "picture",
    "SVG picture",
    "JSON file",
    "JSON Lines file",
    "SQLite database",
    "Parquet table",
    "zip archive",
    "table",
]
_SUFFIXES: dict[Kind, str] = {
    "workbook": ".xlsx .xlsm .xltx .xltm .xlsb .xls .ods",
    "Word document": ".docx .docm .dotx .doc",
    "presentation": ".pptx .pptm .potx .ppsx .ppt",
    "OpenDocument file": ".odt .odp .odg",
    "PDF": ".pdf",
    "picture": ".png .jpg .jpeg .gif .tif .tiff .bmp .webp",
    "SVG picture": ".svg",
    "JSON file": ".json .geojson .ipynb",
    "JSON Lines file": ".jsonl .ndjson",
    "SQLite database": ".sqlite .sqlite3 .db",
    "Parquet table": ".parquet",
    "zip archive": ".zip",
    "table": ".csv .tsv .tab .psv",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def suffix_of(path: str) -> str:
    return PurePosixPath(path.lower()).suffix


def kind_of(path: str) -> Kind | None:
    """None for plain text, and for what planloop cannot open."""
    # Office's lock files and macOS's attribute files borrow the name of the file that they stand beside.
    return None if PurePosixPath(path).name.startswith(("~$", "._")) else _KINDS.get(suffix_of(path))


def with_article(kind: Kind) -> str:
    return f"{'an' if kind.startswith(('Open', 'S')) else 'a'} {kind}"
