"""Changes the records of a JSON file, and keeps their nesting, their types and all that stands around them."""

import json
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import replace
from decimal import Decimal
from functools import cache, partial
from typing import Any, Literal

from planloop_contracts.base import PlanloopError
from planloop_workspace.editing.json_tree import Node, parse_documents
from planloop_workspace.editing.model import TableEdit, Value
from planloop_workspace.editing.spelling import spelling_of
from planloop_workspace.tables.files.records import documents_in, find_records, flat, read_records
from planloop_workspace.tables.located import FileTable
from planloop_workspace.tables.model import Conventions
from planloop_workspace.text import decode, encode_like

Path = tuple[str, ...]
PutBack = Callable[[list[Node]], None]
_SAMPLE_RECORDS = 200


def edit_json(data: bytes, name: str, table: FileTable, edit: TableEdit, conventions: Conventions) -> bytes:
    text = decode(data, name, conventions.legacy_encoding)
    documents = parse_documents(text)
    records, put_back = _records_in(documents, documents_in(text, name), name)
    editor = _Editor(records, table, edit, conventions.decimal_mark, is_escaped=text.isascii() and "\\u" in text)
    put_back([editor.record(place, index) for index, place in enumerate(edit.new_rows)])
    return encode_like(str(documents), data, name, conventions.legacy_encoding)


def stored_records(data: bytes, name: str, conventions: Conventions) -> dict[int, list[object]]:
    """Each record's values, with their own types and padding."""
    records = read_records(decode(data, name, conventions.legacy_encoding), name)[0]
    keys = dict.fromkeys(key for record in records for key in record)
    return {place: [record.get(key) for key in keys] for place, record in enumerate(records, 1)}


def shape_of(data: bytes, name: str, conventions: Conventions) -> Literal["list", "nested", "object"]:
    """A list of records, such a list inside an object with other fields, or any other object."""
    documents = documents_in(decode(data, name, conventions.legacy_encoding), name)
    if len(documents) != 1 or not isinstance(documents[0], dict) or not name.lower().endswith(".json"):
        return "list"
    records = find_records(documents[0], name)[0]
    return "nested" if any(value is records for value in flat(documents[0]).values()) else "object"


def _records_in(documents: Node, values: list[Any], name: str) -> tuple[list[Node], PutBack]:
    """Each record that the reader finds, as an object, and what puts such objects in their place."""
    if len(values) != 1 or not (isinstance(values[0], list) or name.lower().endswith(".json")):
        return _listed(documents)
    (top,), (value,) = documents.children, values
    found = find_records(value, name)[0]
    if holder := next((node for node, inner in _walk(top, value) if inner is found), None):
        return _listed(holder)
    if top.is_list:
        return _under_a_header(top)
    if len(found) == 1 and found[0] is value:
        records, put_back = _listed(wrapper := Node("[]", [top]))

        def put_alone(new: list[Node]) -> None:
            put_back(new)
            documents.children = wrapper.children if len(new) == 1 else [wrapper]

        return records, put_alone
    if all(child.is_list for child in top.children):
        return _in_columns(top)
    if len(found) == len(top.children) and all(child.is_object for child in top.children):
        return _keyed(top, name)
    raise PlanloopError("cannot_keep", f"{name} holds its columns as lists inside other objects")


def _walk(node: Node, value: Any) -> Iterator[tuple[Node, Any]]:
    yield node, value
    for key, inner in value.items() if isinstance(value, dict) else ():
        if child := node.get(key):
            yield from _walk(child, inner)


def _member(key: str, node: Node) -> Node:
    return replace(node, key=key, label=f"{json.dumps(key, ensure_ascii=False)}: ")


def _listed(holder: Node) -> tuple[list[Node], PutBack]:
    """An item that is no object is the column `value`."""
    bare = [""] * 3

    def put_back(records: list[Node]) -> None:
        holder.children = [r.children[0] if r.gaps == bare and len(r.children) == 1 else r for r in records]

    records = [item if item.is_object else Node("{}", [_member("value", item)], bare) for item in holder.children]
    return records, put_back


def _under_a_header(top: Node) -> tuple[list[Node], PutBack]:
    header, *rows = top.children
    keys = [json.loads(str(cell), strict=False) for cell in header.children]

    def put_back(records: list[Node]) -> None:
        if records and [cell.key for cell in records[0].children] != keys:
            header.children = [Node(json.dumps(cell.key, ensure_ascii=False)) for cell in records[0].children]
        top.children = [header, *(replace(record, text="[]") for record in records)]

    return [Node("{}", list(map(_member, keys, row.children)), row.gaps) for row in rows], put_back


def _in_columns(top: Node) -> tuple[list[Node], PutBack]:
    keys, first = [column.key for column in top.children], top.children[0]

    def put_back(records: list[Node]) -> None:
        top.children = [
            replace(top.get(key) or _member(key, first), children=[r.get(key) or Node("null") for r in records])
            for key in ([cell.key for cell in records[0].children] if records else keys)
        ]

    rows = zip(*(column.children for column in top.children), strict=True)
    return [Node("{}", list(map(_member, keys, row))) for row in rows], put_back


def _keyed(top: Node, name: str) -> tuple[list[Node], PutBack]:
    """Each record's key in the object is its column `key`."""
    if any(record.get("key") for record in top.children):
        raise PlanloopError("cannot_keep", f"the records of {name} have both a key and a field named key")

    def put_back(records: list[Node]) -> None:
        top.children = []
        for record in records:
            cell = record.get("key")
            if cell is None or (key := json.loads(cell.text, strict=False)) is None:
                raise PlanloopError("cannot_keep", f"{name} needs the column key, with a value in every row")
            record.children.remove(cell)
            top.children.append(record if str(key) == record.key else _member(str(key), record))
        if len({record.key for record in top.children}) < len(records):
            raise PlanloopError("cannot_keep", f"{name} cannot hold two rows with one key")

    for record in top.children:
        record.children.insert(0, _member("key", Node(json.dumps(record.key))))
    return list(top.children), put_back


def _paths_in(record: Node) -> dict[str, Path]:
    """By the names that the reader gives to nested fields."""

    def outline(node: Node, path: Path) -> Any:
        return {child.key: outline(child, (*path, child.key)) for child in node.children} if node.is_object else path

    paths: dict[str, Any] = flat(outline(record, ()))
    return paths


def _find(record: Node, path: Path) -> Node | None:
    node: Node | None = record
    for key in path:
        node = node.get(key) if node and node.is_object else None
    return node


class _Editor:
    def __init__(
        self, records: list[Node], table: FileTable, edit: TableEdit, decimal_mark: str | None, is_escaped: bool
    ) -> None:
        self._records, self._edit, self._is_escaped = records, edit, is_escaped
        fields = {key: path for record in records for key, path in _paths_in(record).items()}
        self._paths = list(fields.values())
        self._spelling = cache(partial(spelling_of, table, decimal_mark))
        self._examples: dict[int | None, list[str]] = {
            position: [str(node) for record in records[:_SAMPLE_RECORDS] if (node := _find(record, path))]
            for position, path in enumerate(self._paths)
        }
        self._blank = deepcopy(max(records[:_SAMPLE_RECORDS], key=lambda r: len(r.children), default=Node("{}")))
        self._dropped = [position for position in edit.columns if position not in edit.new_columns]
        kept = [position for position in edit.new_columns if position is not None]
        self._reorders = kept != sorted(kept) or None in edit.new_columns[: len(kept)]

    def record(self, place: int | None, index: int) -> Node:
        edit = self._edit
        record = self._records[place - 1] if place else deepcopy(self._blank)
        # A new record takes its layout from another, and none of that one's values.
        for unwanted in self._dropped if place else set(range(len(self._paths))) - set(edit.new_columns):
            _remove(record, self._paths[unwanted])
        order = []
        for column, position in enumerate(edit.new_columns):
            path = (edit.names[column],) if position is None else self._paths[position]
            if (index, column) in edit.cells:
                self._set(record, path, position, edit.cells[index, column])
            if position is not None and column in edit.names and (node := _find(record, path)):
                node.key, node.label = edit.names[column], self._label(edit.names[column], node)
                path = (*path[:-1], node.key)
            order.append(path[0])
        if self._reorders:
            record.children.sort(key=lambda child: order.index(child.key) if child.key in order else len(order))
        return record

    def _set(self, record: Node, path: Path, position: int | None, value: Value) -> None:
        node = record
        for depth, key in enumerate(path):
            if depth and not node.is_object:
                node.text, node.children, node.gaps = "{}", [], []
            if (child := node.get(key)) is None:
                if value is None and position is not None:
                    return
                child = Node("null", key=key, label=self._label(key, next(iter(node.children), None)))
                node.children.append(child)
            node = child
        (new,) = parse_documents(self._text(value, position, str(node))).children
        node.text, node.children, node.gaps = new.text, new.children, new.gaps

    def _label(self, key: str, like: Node | None) -> str:
        return json.dumps(key, ensure_ascii=self._is_escaped) + (like.label.rpartition('"')[2] if like else ": ")

    def _text(self, value: Value, position: int | None, old: str) -> str:
        """In the JSON type of the cell that it replaces, or of the others in its column."""
        examples = self._examples.get(position, [])
        like = next((text for text in (old, *examples) if text not in ("null", '""')), "")
        if value is None:
            return '""' if '""' in examples and "null" not in examples else "null"
        if isinstance(value, str) and like[:1] == value[:1] == "[" and _is_json(value):
            return value
        if isinstance(value, int | float | Decimal) and not like.startswith('"'):
            is_whole = not isinstance(value, bool) and isinstance(value, int)
            return str(value).lower() + ".0" * (is_whole and bool(examples) and all("." in text for text in examples))
        # Beside no example, a date is in ISO form.
        return json.dumps(self._spelling(position)(value, old.strip('"')), ensure_ascii=self._is_escaped)


def _remove(record: Node, path: Path) -> None:
    if (parent := _find(record, path[:-1])) and parent.get(path[-1]):
        parent.children = [child for child in parent.children if child.key != path[-1]]
        if not parent.children and len(path) > 1:
            _remove(record, path[:-1])


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
