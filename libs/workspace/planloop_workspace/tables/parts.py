"""Every table that a file holds: the sheets of a workbook, the lists in nested JSON, the lines of a text."""

import re

from planloop_workspace.tables.formats import format_of, has_columns
from planloop_workspace.tables.nesting import keyed_rows, split_nested
from planloop_workspace.tables.records import documents_in, find_records
from planloop_workspace.tables.sources import (
    Source,
    from_records,
    is_json,
    open_source,
    sheet_sources,
    text_of,
    uniform,
)
from planloop_workspace.tables.spreadsheets import is_workbook

LINE = "line"


def open_parts(name: str, data: bytes, legacy_encoding: str | None, *, alone: bool) -> dict[str, Source]:
    """The file's own table, if it has one, is under the empty name. `alone` says that no file is stacked on it."""
    if is_workbook(data):
        sheets = sheet_sources(name, data)
        return sheets if alone and len(sheets) > 1 else {"": open_source(name, data, legacy_encoding)}
    text = text_of(name, data, legacy_encoding)
    if is_json(name, text):
        items = documents_in(text, name)
        if len(items) == 1 and isinstance(items[0], dict):
            is_columns = all(isinstance(v, list) and not any(isinstance(c, dict) for c in v) for v in items[0].values())
            items = keyed_rows(items[0]) or (find_records(items[0], name)[0] if is_columns else items)
        elif len(items) == 1:
            items = find_records(items[0], name)[0]
        parts = split_nested(items, name, alone=alone) or {"": []}
        return {part: from_records(name, list(enumerate(rows, 1)), "record") for part, rows in parts.items()}
    source = open_source(name, data, legacy_encoding)
    is_text = format_of(name) is None or name.lower().endswith(".txt")
    if is_text and not source.header and not has_columns(text) and not _is_headed(text):
        lines = enumerate(map(str.strip, uniform(text).splitlines()), 1)
        source = Source(name, ((number, [line]) for number, line in lines), header=[LINE])
    return {"": source}


def _is_headed(text: str) -> bool:
    """One word, above numbers or addresses."""
    first, *others = text.split(maxsplit=50)[:50] or [""]
    return first.isalpha() and 4 * sum(bool(re.search(r"[\d@]", word)) for word in others) > 3 * len(others)
