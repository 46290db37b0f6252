"""The tables that a question can be about: the sheets of a workbook, the lists in nested JSON, the lines of a text."""

import re

from planloop_workspace.tables.cells import uniform
from planloop_workspace.tables.files.nesting import keyed_rows, split_nested
from planloop_workspace.tables.files.records import documents_in, find_records
from planloop_workspace.tables.files.sources import from_records, is_json, open_sources, text_of
from planloop_workspace.tables.formats import format_of, has_columns, is_plain_text
from planloop_workspace.tables.source import Source

LINE = "line"


def open_parts(name: str, data: bytes, legacy_encoding: str | None, *, alone: bool) -> dict[str, Source]:
    """The file's own table, if it has one, is under the empty name. `alone` says that no file is stacked on it."""
    if format_of(name) in ("json", "log") and is_json(name, text := text_of(name, data, legacy_encoding)):
        items = documents_in(text, name)
        if len(items) == 1 and isinstance(items[0], dict):
            is_columns = all(isinstance(v, list) and not any(isinstance(c, dict) for c in v) for v in items[0].values())
            items = keyed_rows(items[0]) or (find_records(items[0], name)[0] if is_columns else items)
        elif len(items) == 1:
            items = find_records(items[0], name)[0]
        parts = split_nested(items, name, alone=alone) or {"": []}
        return {part: from_records(name, "json", list(enumerate(rows, 1))) for part, rows in parts.items()}
    sources = open_sources(name, data, legacy_encoding)
    if lines := as_lines(sources[0], data, legacy_encoding):
        return {"": lines}
    shown = [source for source in sources if not source.is_minor]
    tables = {source.title or source.part: source.by_name() for source in shown}
    return tables if alone and len(tables) > 1 else {"": sources[0].as_first()}


def as_lines(source: Source, data: bytes, legacy_encoding: str | None) -> Source | None:
    """A row for each line, if the source is plain text with no columns."""
    if source.format != "delimited" or not is_plain_text(source.name):
        return None
    text = text_of(source.name, data, legacy_encoding)
    if has_columns(text) or _is_headed(text):
        return None
    lines = enumerate(map(str.strip, re.split("\r\n?|\n", uniform(text))), 1)
    return Source(source.name, "delimited", [(number, [line]) for number, line in lines], header=[LINE])


def _is_headed(text: str) -> bool:
    """One word, above numbers or addresses."""
    first, *others = text.split(maxsplit=50)[:50] or [""]
    return first.isalpha() and 4 * sum(bool(re.search(r"[\d@]", word)) for word in others) > 3 * len(others)
