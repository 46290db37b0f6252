"""The fields that are to be extracted, however a schema spells them."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import JsonValue

from planloop_contracts.base import PlanloopError
from planloop_contracts.schemas import object_of

Type = Literal["text", "number", "date", "currency"]
Kind = Literal[Type, "issuer", "recipient", "list", "record"]
"""`issuer` and `recipient` are text: the names of those whom a document is from and to."""
_TYPES: dict[str, Kind] = {
    "string": "text",
    "text": "text",
    "number": "number",
    "integer": "number",
    "date": "date",
    "currency": "currency",
}
_DESCRIPTIONS = {"text": "", "issuer": "its issuer's full name", "recipient": "its recipient's full name"}
_MAX_DEPTH = 6
_MAX_ITEMS = 200


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    about: str = ""
    required: bool = False
    parts: tuple["Field", ...] = ()
    """A record's fields, or a list's one kind of item."""
    is_typed: bool = True
    """If not, it is text until the model has said what it is."""

    def describe(self) -> str:
        inner = ", ".join(part.describe() for part in self.parts)
        if not self.name:
            return inner or self.kind
        kind = (_DESCRIPTIONS | {"list": f"list of {inner}", "record": inner}).get(self.kind, self.kind)
        remarks = "; ".join(filter(None, [kind, self.about]))
        return f"{self.name} ({remarks})" if remarks else self.name

    def reply_schema(self) -> dict[str, Any]:
        """Every value is text, so that the model copies it and converts nothing."""
        if self.kind == "list":
            return {"type": "array", "items": self.parts[0].reply_schema(), "maxItems": _MAX_ITEMS}
        if self.kind == "record":
            return object_of(**{part.name: part.reply_schema() for part in self.parts})
        return {"type": ["string", "null"]}


OTHER_PARTY = {"issuer": Field("addressed to", "recipient"), "recipient": Field("issued by", "issuer")}
"""For each party's kind, a field for the other one."""


def parse_schema(schema: JsonValue) -> tuple[Field, dict[str, Any] | None]:
    """The record to fill, and the JSON Schema that it must then satisfy, if one was given."""
    if isinstance(schema, str):
        with suppress(ValueError, RecursionError):
            schema = json.loads(schema)
    if isinstance(schema, str):
        schema = [name.strip() for name in schema.split(",") if name.strip()]
    if isinstance(schema, list) and all(isinstance(name, str) for name in schema):
        schema = dict.fromkeys(map(str, schema))
    if not isinstance(schema, dict) or not schema:
        raise PlanloopError("bad_arguments", "schema: give names, a mapping of names to types, or a JSON Schema")
    if isinstance(schema.get("properties"), dict):
        return _field("", schema, schema, False, 0), schema
    return _field("", {"properties": schema}, schema, False, 0), None


def _field(name: str, node: Any, root: dict[str, Any], required: bool, depth: int) -> Field:
    if node is None or isinstance(node, str):
        if node in ("boolean", "object", "array"):
            return _field(name, {"type": node}, root, required, depth)
        return Field(name, _TYPES[node]) if node in _TYPES else Field(name, "text", node or "", is_typed=False)
    if not isinstance(node, dict) or depth > _MAX_DEPTH:
        raise PlanloopError("bad_arguments", f"schema: {name or 'an item'} is not a type, or is nested too deeply")
    about = " ".join(str(node.get("description", "")).split())
    # Pydantic writes an optional field as a choice, and a nested model as a reference.
    choices = [each for each in node.get("anyOf", []) if isinstance(each, dict) and each.get("type") != "null"]
    if inner := choices[0] if choices else root.get("$defs", {}).get(str(node.get("$ref")).rpartition("/")[2]):
        return _field(name, inner | ({"description": about} if about else {}), root, required, depth + 1)
    types = node.get("type", [])
    named = next((str(each) for each in (types if isinstance(types, list) else [types]) if each != "null"), None)
    if isinstance(properties := node.get("properties"), dict) and properties:
        needed = node.get("required", [])
        parts = tuple(_field(key, inner, root, key in needed, depth + 1) for key, inner in properties.items())
        return Field(name, "record", about, required, parts)
    if named == "array":
        return Field(name, "list", about, required, (_field("", node.get("items"), root, False, depth + 1),))
    if named is not None and named not in _TYPES:
        raise PlanloopError(
            "bad_arguments",
            f"schema: {name or 'it'}: only text, numbers and dates can be found in a source, not {named}",
        )
    if "enum" in node:
        about = f"{about} one of {', '.join(map(str, node['enum']))}".strip()
    kind = "date" if node.get("format") == "date" else _TYPES[named or "text"]
    return Field(name, kind, about, required, is_typed=bool(named) or kind == "date")
