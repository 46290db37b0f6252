"""Nested JSON as related tables: one for the records, and one for each list inside them."""

from collections import defaultdict
from typing import Any

from planloop_workspace.tables.files.records import Record, flat
from planloop_workspace.tables.model import LINK

Parts = dict[str, list[Record]]
"""The outermost records are under the empty name."""
_FEWEST_KEYED = 3


def split_nested(items: list[Any], file: str, *, alone: bool) -> Parts:
    """A row and the rows inside it share a link column. A lone document's own fields become the table `info`."""
    parts: Parts = defaultdict(list)
    is_wrapper = alone and len(items) == 1

    def add(part: str, item: Any, link: Record, depth: int) -> None:
        inner: dict[str, list[Any]] = {}
        fields = _without_lists(item, inner) if isinstance(item, dict) else {part.removesuffix("s") or "value": item}
        own: Record = {} if is_wrapper and not depth else {f"{LINK}{part}": f"{file}#{len(parts[part])}"}
        parts[part].append(flat(fields) | link | own)
        for key, rows in inner.items():
            for row in rows:
                add(key, row, {} if key == part else own, depth + 1)

    for item in items:
        add("", item, {}, 0)
    if is_wrapper and len(parts) > 1 and (wrapper := parts.pop(""))[0]:
        parts.setdefault("info", wrapper)
    linked = {key for part, rows in parts.items() for key in rows[0] if key != f"{LINK}{part}"}
    for part, rows in parts.items():
        if (key := f"{LINK}{part}") not in linked:
            for row in rows:
                row.pop(key, None)
    return dict(parts)


def _without_lists(record: dict[str, Any], inner: dict[str, list[Any]]) -> dict[str, Any]:
    """Moves the lists, at any depth, to `inner`."""
    kept = {}
    for key, value in record.items():
        if isinstance(value, list):
            inner.setdefault(key or "items", []).extend(value)
        elif not isinstance(value, dict):
            kept[key] = value
        elif rows := keyed_rows(value):
            inner.setdefault(key or "items", []).extend(rows)
        else:
            kept[key] = _without_lists(value, inner)
    return kept


def keyed_rows(mapping: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of a mapping whose keys are data, such as names or days, since its values all have one shape."""
    groups = {key: value if isinstance(value, list) else [value] for key, value in mapping.items()}
    rows = [(key, row) for key, group in groups.items() for row in group]
    if len(groups) < 2 or len(rows) < _FEWEST_KEYED or not all(isinstance(row, dict) for _, row in rows):
        return []
    first = rows[0][1].keys()
    is_one_shape = all(3 * len(row.keys() & first) > 2 * max(len(first), len(row)) for _, row in rows)
    return [{"key": key, **row} for key, row in rows] if is_one_shape else []
