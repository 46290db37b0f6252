"""The records of a JSON or JSON Lines file."""

import json
import re
from collections.abc import Iterator
from typing import Any

from planloop_contracts.base import PlanloopError

Record = dict[str, object]
_MAX_DEPTH = 100
_GAP = re.compile(r"[\s,]*")


def read_records(text: str, name: str) -> tuple[list[Record], list[str]]:
    """The records, with nested fields named as `customer_city`, and remarks on what was left out."""
    items = documents_in(text, name)
    remarks: list[str] = []
    if len(items) == 1 and (isinstance(items[0], list) or name.lower().endswith(".json")):
        items, remarks = find_records(items[0], name)
    return [flat(item) if isinstance(item, dict) else {"value": item} for item in items], remarks


def documents_in(text: str, name: str) -> list[Any]:
    try:
        documents = list(_documents(text))
        if _depth(documents) > _MAX_DEPTH:
            raise RecursionError
    except json.JSONDecodeError as error:
        raise PlanloopError("bad_table", f"{name}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise PlanloopError("bad_table", f"{name} is nested too deeply, or holds too long a number") from None
    return documents


def _depth(level: list[Any]) -> int:
    depth = 0
    while level := [v for v in level if isinstance(v, list | dict)]:
        level = [inner for value in level for inner in (value.values() if isinstance(value, dict) else value)]
        depth += 1
    return depth


def _documents(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(strict=False, parse_constant=lambda _: None), 0
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        document, end = decoder.raw_decode(text, gap.end())
        yield document


def find_records(document: Any, name: str) -> tuple[list[Any], list[str]]:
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
    fields = flat(document)
    lists = {key: value for key, value in fields.items() if isinstance(value, list)}
    if tables := [key for key, value in lists.items() if value and isinstance(value[0], dict)]:
        chosen = max(tables, key=lambda key: len(lists[key]))
        others = ", ".join(repr(key) for key in tables if key != chosen)
        return lists[chosen], [f"{name}: read the list {chosen!r}, and not {others}."] if others else []
    if len(lists) == len(fields) and len(set(map(len, lists.values()))) == 1:
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)], []
    return [document], []


def flat(record: dict[str, Any], prefix: str = "") -> Record:
    fields: Record = {}
    for key, value in record.items():
        if not isinstance(value, dict):
            fields[prefix + key] = value
            continue
        for inner, cell in flat(value, f"{prefix}{key}_").items():
            taken = inner.removeprefix(prefix) in record
            fields[f"{inner}_2" if taken else inner] = cell
    return fields
