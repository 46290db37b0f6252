"""The tables inside a document or a web page."""

import re

from planloop_contracts.base import PlanloopError
from planloop_workspace.tables.cells import uniform
from planloop_workspace.tables.layout.blocks import main_table, several_tables
from planloop_workspace.tables.source import Row, Source

_STRUCK = re.compile("~~.*?~~", re.DOTALL)


def document_sources(name: str, data: bytes, legacy_encoding: str | None) -> list[Source]:
    """Named table_1, table_2 and so on, in their order. In a PDF, one with the same header as the last continues it."""
    from planloop_workspace.documents.tables import tables_in

    tables: list[list[list[str]]] = []
    for table in tables_in(name, data, legacy_encoding):
        rows = list(map(_cells, table))
        if name.lower().endswith(".pdf") and tables and tables[-1][0] == rows[0]:
            tables[-1] += rows[1:]
        else:
            tables.append(rows)
    if not tables:
        raise PlanloopError("bad_table", f"{name} is a document with no table in it; read_file gives its text")
    numbered: list[list[Row]] = [list(enumerate(rows, 1)) for rows in tables]
    sources = [Source(name, "document", rows, "row", part=f"table_{n}") for n, rows in enumerate(numbered, 1)]
    sources.insert(0, sources.pop(main_table(numbered)))
    if len(sources) > 1:
        sources[0].remarks_as_first = [several_tables(name, [source.part for source in sources])]
    return sources


def _cells(row: list[str]) -> list[str]:
    """Without struck-out text. A line of words across the whole table, such as a title, is one cell."""
    cells = [_STRUCK.sub("", uniform(cell)).strip() for cell in row]
    is_banner = len(set(cells)) == 1 and any(map(str.isalpha, cells[0]))
    return cells[:1] + [""] * (len(cells) - 1) if is_banner else cells
