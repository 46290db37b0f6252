"""Tool calls as text in tags: as models write them, and as backends pass on those that a server has parsed."""

import html
import json
import re
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from planloop_contracts.inference import Generation
from planloop_contracts.schemas import violation
from planloop_runtime.inference.parse import is_json, json_values

Schema = dict[str, Any]
_ELEMENT = re.compile(
    r"""<(?P<tag>[\w:.-]+)(?:(?:=|\s+name=)["']?(?P<name>[\w.-]+)["']?)?[^<>]*?(?:/>|>(?P<body>.*?)</(?P=tag)>)""",
    re.DOTALL,
)
_NAME_KEYS = ("name", "tool", "tool_name")
_ARGUMENT_KEYS = ("arguments", "parameters", "args")
_TAG = "tool_call"
_LONGEST_TEXT = 50_000


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict[str, JsonValue]


def tagged_call(name: str, arguments: str) -> str:
    """`arguments` is JSON as the model wrote it, so a broken call stays broken."""
    body = f'{{"name":{json.dumps(name)},"arguments":{arguments.strip() or "{}"}}}'.replace("<", "\\u003c")
    return f"<{_TAG}>{body}</{_TAG}>"


def with_tools_in_prompt(generation: Generation) -> Generation:
    """For a model or a server that takes no tools."""
    if not generation.tools:
        return generation
    form = tagged_call("NAME", "{...}")
    lines = [f"Write each call as {form}. The tools:", *(tool.model_dump_json() for tool in generation.tools)]
    return generation.with_remark("\n".join(lines)).model_copy(update={"tools": []})


def from_tagged_calls(text: str, schema: Schema) -> JsonValue:
    """None unless the text holds calls of tools that the schema names, and they satisfy it."""
    calls = calls_in(text, _names_in(schema))
    value = _holding(calls, schema, schema.get("$defs", {})) if calls else None
    return value if value is not None and not violation(value, _requiring_nothing(schema)) else None


def _requiring_nothing(schema: Schema) -> Schema:
    """Tags hold only the calls, so what else the reply should have is left for the caller to miss."""
    branches = {key: [*map(_requiring_nothing, schema[key])] for key in ("anyOf", "oneOf") if key in schema}
    properties = {name: _of_any_length(each) for name, each in schema.get("properties", {}).items()}
    return schema | branches | {"required": [], "properties": properties}


def _of_any_length(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    branches = {"anyOf": [*map(_of_any_length, schema["anyOf"])]} if "anyOf" in schema else {}
    return schema | branches | {"minItems": 0}


def calls_in(text: str, tools: set[str]) -> list[Call]:
    """As `<function=NAME>`, `<invoke name="NAME">` or `<NAME>`, or named by JSON or elements inside any tag.

    A `<tool_call>` that is broken, or names none of the tools, is kept, so that it is refused and not passed over.
    """
    calls = []
    for name, body in _elements(text[:_LONGEST_TEXT]):
        fields = _fields(body)
        named = next((str(fields[key]).strip() for key in _NAME_KEYS if key in fields), None)
        if name in tools:
            calls.append(Call(name, fields))
        elif named in tools:
            given = next((fields[key] for key in _ARGUMENT_KEYS if key in fields), {})
            calls.append(Call(named, given if isinstance(given, dict) else _fields(str(given))))
        else:
            calls += calls_in(body, tools) or [Call(named or "", {})] * (name == _TAG)
    return calls


def _elements(text: str) -> list[tuple[str, str]]:
    return [(found["name"] or found["tag"], found["body"] or "") for found in _ELEMENT.finditer(text)]


def _fields(body: str) -> dict[str, JsonValue]:
    if body.lstrip().startswith(("{", "`")):
        return next((value for value in json_values(body) if isinstance(value, dict)), {})
    return {name: html.unescape(value.strip("\n")) for name, value in _elements(body)}


def _names_in(node: object) -> set[str]:
    """The values of every property that stands beside an object of arguments."""
    if not isinstance(node, dict | list):
        return set()
    inner = set().union(*map(_names_in, node.values() if isinstance(node, dict) else node))
    properties = node.get("properties") if isinstance(node, dict) else None
    if not isinstance(properties, dict) or not _arguments_key(properties):
        return inner
    return inner | {str(name) for each in properties.values() for name in _choices(each)}


def _holding(calls: list[Call], schema: Schema, definitions: Schema, number: int = 1) -> JsonValue:
    if (name := str(schema.get("$ref", "")).rpartition("/")[2]) in definitions:
        # Each is followed once, since a definition may refer to itself.
        return _holding(
            calls, definitions[name], {key: definitions[key] for key in definitions.keys() - {name}}, number
        )
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        held = (_holding(calls, each, definitions, number) for each in branches)
        return next((value for value in held if value is not None), None)
    if isinstance(items := schema.get("items"), dict):
        values = [_holding([call], items, definitions, place) for place, call in enumerate(calls, 1)]
        return None if None in values else values
    properties: Schema = schema.get("properties", {})
    # Models that write tags give no ids or remarks.
    texts = [key for key in schema.get("required", ()) if properties.get(key, {}).get("type", "string") == "string"]
    filled: dict[str, JsonValue] = dict.fromkeys(texts, f"step{number}")
    call, arguments = calls[0], _arguments_key(properties)
    if arguments and (key := next((key for key, each in properties.items() if call.name in _choices(each)), None)):
        shapes = properties[arguments].get("properties", {})
        typed = {name: _typed(value, shapes.get(name, {})) for name, value in call.arguments.items()}
        return filled | {key: call.name, arguments: typed}
    for key, inner in properties.items():
        if isinstance(inner, dict) and (value := _holding(calls, inner, definitions, number)) is not None:
            return filled | {key: value}
    return None


def _arguments_key(properties: Schema) -> str | None:
    return next((key for key in _ARGUMENT_KEYS if isinstance(properties.get(key), dict)), None)


def _choices(schema: object) -> list[JsonValue]:
    return schema.get("enum", [schema["const"]] if "const" in schema else []) if isinstance(schema, dict) else []


def _typed(value: JsonValue, schema: Schema) -> JsonValue:
    """An element holds text, whatever the argument's type."""
    if "$ref" in json.dumps(schema):
        return json.loads(value) if isinstance(value, str) and is_json(value) else value
    forms = [value, *([json.loads(value)] if isinstance(value, str) and is_json(value) else []), [value]]
    return next((form for form in forms if not violation(form, schema)), value)
