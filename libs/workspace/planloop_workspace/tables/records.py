"""The records of a JSON or JSON Lines file."""

import json
import re
from collections.abc import Iterator
from typing import Any

from planloop_contracts.base import PlanloopError

Record = dict[str, object]
_GAP = re.compile(r"[\s,]*")


def read_records(text: str, name: str) -> tuple[list[str], list[Record], list[str]]:
    """The columns, the records with nested fields named as `customer_city`, and remarks on what was left out."""
    remarks: list[str] = []
    try:
        items = list(_documents(text))
        if len(items) == 1 and (isinstance(items[0], list) or name.lower().endswith(".json")):
            items, remarks = _find_records(items[0], name)
        records = [_flat(item) if isinstance(item, dict) else {"value": item} for item in items]
    except json.JSONDecodeError as error:
        raise PlanloopError("bad_table", f"{name}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise PlanloopError("bad_table", f"{name} is nested too deeply, or holds too long a number") from None
    return list(dict.fromkeys(key for record in records for key in record)), records, remarks


def _documents(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(strict=False, parse_constant=lambda _: None), 0
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        document, end = decoder.raw_decode(text, gap.end())
        yield document


def _find_records(document: Any, name: str) -> tuple[list[Any], list[str]]:
    if isinstance(document, list):
        if len(document) > 1 and all(isinstance(row, list) and len(row) == len(document[0]) for row in document):
            names, *rows = document
            if all(isinstance(cell, str) for cell in names) and len(set(names)) == len(names):
                return [dict(zip(names, row, strict=True)) for row in rows], []
        return document, []
    if not isinstance(document, dict):
        return [document], []
    values = list(document.values())
    if len(values) > 1 and all(isinstance(value, dict) and value.keys() & values[0].keys() for value in values):
        return [{"key": key, **value} for key, value in document.items()], []
    fields = _flat(document)
    lists = {key: value for key, value in fields.items() if isinstance(value, list)}
    if tables := [key for key, value in lists.items() if value and isinstance(value[0], dict)]:
        chosen = max(tables, key=lambda key: len(lists[key]))
        others = ", ".join(repr(key) for key in tables if key != chosen)
        return lists[chosen], [f"{name}: read the list {chosen!r}, and not {others}."] if others else []
    if len(lists) == len(fields) and len(set(map(len, lists.values()))) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)], []
    return [document], []


def _flat(record: dict[str, Any], prefix: str = "") -> Record:
    flat: Record = {}
    for key, value in record.items():
        if not isinstance(value, dict):
            flat[prefix + key] = value
            continue
        for inner, cell in _flat(value, f"{prefix}{key}_").items():
            taken = inner.removeprefix(prefix) in record
            flat[f"{inner}_2" if taken else inner] = cell
    return flat
