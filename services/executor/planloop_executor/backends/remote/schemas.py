"""JSON Schemas as a server is given them. The caller checks the reply against the whole schema."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any

Schema = dict[str, Any]

_ONE_SCHEMA = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_LISTS_OF_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")
_NAMED_SCHEMAS = ("properties", "$defs", "definitions", "patternProperties")
_BOUNDS = ("minLength", "maxLength", "minItems", "maxItems")
_LARGEST_BOUND = 400
_LONGEST_TUPLE = 12
_PLAIN_PATTERN = re.compile(r"\^(?:(?:[\w -]|\\[{}]|\[[\w. -]+\])(?:[*+?]|\{\d\d?(?:,\d\d?)?\})?)+\$", re.ASCII)
_ANY_VALUE = {"type": ["string", "number", "boolean", "null", "array", "object"]}
_LONGEST_SPELLING = 4000
_DEEPEST_OUTLINE = 8


def portable(schema: Schema) -> Schema:
    """Leaves out what llama.cpp, the engine of most local servers, cannot put in a grammar.

    It refuses escapes such as `\\d`, a pattern without anchors, and a large bound, which it unrolls. It lets a
    pattern's `.` run past the string's closing quote, and it takes an empty schema for an object.
    """
    kept = {key: value for key, value in schema.items() if _is_portable(key, value)}
    return _as_tuples(_with_parts(kept, lambda part: portable(part) or _ANY_VALUE))


def _as_tuples(schema: Schema) -> Schema:
    """Beside `items`, llama.cpp ignores `prefixItems`. So a short list with both is given in each length."""
    first, rest, most = schema.get("prefixItems"), schema.get("items"), schema.get("maxItems")
    if not (isinstance(first, list) and isinstance(rest, dict) and isinstance(most, int) and most <= _LONGEST_TUPLE):
        return schema
    lists = ([*first, *[rest] * size][:size] for size in range(int(schema.get("minItems", 0)), most + 1))
    tuples = [{"type": "array", "prefixItems": each, "minItems": len(each), "maxItems": len(each)} for each in lists]
    return {key: value for key, value in schema.items() if key in _NAMED_SCHEMAS} | {"anyOf": tuples}


def with_typed_enums(schema: Schema) -> Schema:
    """OpenAI's strict mode wants a type on everything."""
    choices = schema.get("enum", [schema.get("const")])
    kind = {"type": "string"} if all(isinstance(choice, str) for choice in choices) else {}
    return _with_parts(kind | schema, with_typed_enums)


def spelled(schema: Schema) -> str:
    """For a prompt. A long one would fill the window, so it is cut to its upper levels."""
    text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    for depth in range(_DEEPEST_OUTLINE, 0, -1):
        if len(text) > _LONGEST_SPELLING:
            text = json.dumps(_outline(schema, depth), ensure_ascii=False, separators=(",", ":"))
    return text


def _is_portable(key: str, value: Any) -> bool:
    if key == "pattern":
        return bool(_PLAIN_PATTERN.fullmatch(str(value)))
    return not (key in _BOUNDS and isinstance(value, int | float) and value > _LARGEST_BOUND)


def _outline(schema: Schema, depth: int) -> Schema:
    if depth:
        return _with_parts(schema, partial(_outline, depth=depth - 1))
    return {"type": schema["type"]} if "type" in schema else {}


def _with_parts(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """Changes each of its direct subschemas. A property's name or an enum's value may look like a keyword."""

    def part(each: Any) -> Any:
        return change(each) if isinstance(each, dict) else each

    def changed(key: str, value: Any) -> Any:
        if key in _NAMED_SCHEMAS and isinstance(value, dict):
            return {name: part(each) for name, each in value.items()}
        if key in _LISTS_OF_SCHEMAS and isinstance(value, list):
            return [part(each) for each in value]
        return part(value) if key in _ONE_SCHEMA else value

    return {key: changed(key, value) for key, value in schema.items()}
