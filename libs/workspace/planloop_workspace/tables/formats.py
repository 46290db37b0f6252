"""Which files are tables, by their names."""

from pathlib import PurePosixPath
from typing import Literal

Format = Literal["delimited", "spreadsheet", "json", "parquet"]
_SUFFIXES: dict[Format, tuple[str, ...]] = {
    "delimited": (".csv", ".tsv", ".tab", ".psv", ".txt"),
    "spreadsheet": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "json": (".json", ".jsonl", ".ndjson"),
    "parquet": (".parquet",),
}


def format_of(name: str) -> Format | None:
    suffix = PurePosixPath(name).suffix.lower()
    return next((kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes), None)


def is_table(name: str) -> bool:
    # While a workbook is open, Excel keeps a lock file beside it under nearly the same name.
    return format_of(name) is not None and not PurePosixPath(name).name.startswith("~$")
