"""The rows of two delimited files, keyed so that rows with the same cells match however they are written."""

import re

from planloop_workspace.tables.files.delimited import separator_of, split_rows
from planloop_workspace.tables.files.sources import open_source
from planloop_workspace.tables.layout.rows import Layout

Keyed = tuple[str | None, dict[str, str]]
"""A file's header, and its other rows as they are written, by their keys."""


def keyed_rows(first: tuple[str, str], second: tuple[str, str]) -> tuple[Keyed, Keyed]:
    """Each is a name and its text. A first row is data if the other file has it as data, or has none of its names."""
    (one, one_at), (other, other_at) = _rows(*first), _rows(*second)
    headers = [one[one_at][1] if one_at else [], other[other_at][1] if other_at else []]
    names, other_names = ([cell.casefold() for cell in header] for header in headers)
    is_further_down = headers[0] != headers[1] and any(
        cells == header for rows, header in ((one, headers[1]), (other, headers[0])) for _, cells in rows.values()
    )
    if is_further_down or not any(set(names) & set(other_names)):
        return _keyed(one, 0, []), _keyed(other, 0, [])
    order = [other_names.index(name) for name in names] if sorted(names) == sorted(set(other_names)) else []
    return _keyed(one, one_at, []), _keyed(other, other_at, order)


def _rows(name: str, text: str) -> tuple[dict[int, tuple[str, list[str]]], int]:
    """Each row's text and cells by its first line, and the header's line or 0."""
    lines = re.split(r"\r\n?|\n", text)
    rows = list(split_rows(name, (f"{line}\n" for line in lines), separator_of(text)))
    ends = [*(number - 1 for number, _ in rows[1:]), len(lines)]
    written = {
        number: ("\n".join(lines[number - 1 : end]).strip(), cells)
        for (number, cells), end in zip(rows, ends, strict=False)
        if any(cells)
    }
    headers = Layout(open_source(name, text.encode(), None)).header_rows if written else []
    return written, next((number for number in reversed(headers) if number in written), 0)


def _keyed(rows: dict[int, tuple[str, list[str]]], header: int, order: list[int]) -> Keyed:
    keyed: dict[str, str] = {}
    for number, (text, cells) in rows.items():
        if number != header:
            ordered = [cells[place] for place in order] if len(cells) == len(order) else cells
            keyed.setdefault("\0".join(ordered).rstrip("\0"), text)
    return rows[header][0] if header else None, keyed
