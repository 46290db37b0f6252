"""From an MCP server's names, schemas and results to planloop's, and from a step's arguments to the server's."""

import json
import re
from base64 import b64decode
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from pydantic import JsonValue, TypeAdapter

from planloop_contracts.base import ID_PATTERN, Message, PlanloopError
from planloop_contracts.files import digest_of
from planloop_contracts.references import Lookup, fill, text_of
from planloop_contracts.schemas import UserSchema
from planloop_runtime.secrets.hiding import hide
from planloop_runtime.worker.context import StepContext

_Schema = TypeAdapter[dict[str, JsonValue]](UserSchema)
_FOREIGN_REFERENCE = re.compile(r'"\$(?:ref|dynamicRef)": "(?!#/\$defs/)')


class Listed(Message):
    """A tool as its server lists it. Its annotations are the server's own claims, so they are not even read."""

    name: str
    description: str | None
    parameters: dict[str, Any]
    withdrawn: bool = False


def tool_name(server: str, tool: str, servers: Collection[str], built_in: Collection[str]) -> str:
    """It does not depend on what else is listed, so the name in an approved plan never comes to mean another tool."""
    name = f"{server}_{tool}"
    is_anothers = any(len(other) > len(server) and name.startswith(f"{other}_") for other in servers)
    if re.fullmatch(ID_PATTERN, name) and name not in built_in and not is_anothers:
        return name
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:57]}_{digest_of(json.dumps([server, tool]).encode())[:6]}"


def usable_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Of a schema that plans cannot be checked against, only the arguments' names are kept. The server checks too."""
    properties, required = schema.get("properties"), schema.get("required")
    properties = properties if isinstance(properties, dict) else {}
    required = [name for name in required if isinstance(name, str)] if isinstance(required, list) else []
    loose = {"type": "object", "properties": {name: {} for name in [*properties, *required]}, "required": required}
    described = {name: each for name, each in properties.items() if isinstance(each, dict)}
    full = loose | {"properties": {name: described.get(name, {}) for name in loose["properties"]}}
    full |= {"$defs": schema["$defs"]} if "$defs" in schema else {}
    with suppress(ValueError):
        if not _FOREIGN_REFERENCE.search(json.dumps(full)):
            return _Schema.validate_python(full)
    return loose


def arguments_for(
    schema: dict[str, Any], step: StepContext, args: Mapping[str, JsonValue], lookup: Lookup
) -> dict[str, Any]:
    values = {name: _typed(fill(value, lookup), schema["properties"].get(name, {})) for name, value in args.items()}
    try:
        json.dumps(values, ensure_ascii=False).encode()
    except UnicodeError:
        raise PlanloopError("bad_arguments", "an MCP tool takes only text, and an argument holds other bytes") from None
    return {"step": step, "arguments": values}


def _typed(value: JsonValue, schema: dict[str, Any]) -> JsonValue:
    """An earlier step's result is text, even where it spells a number or a list."""
    options = [each for each in schema.get("anyOf") or schema.get("oneOf") or [schema] if isinstance(each, dict)]
    kinds = [each.get("type", "object" if "$ref" in each else "string") for each in options]
    if schema.get("type") == "string":
        return text_of(value)
    if isinstance(value, str) and not any("string" in kind for kind in kinds):
        with suppress(ValueError, RecursionError):
            parsed: JsonValue = json.loads(value)
            return parsed
    return value


def result_of(reply: dict[str, Any], name: str, step: StepContext) -> JsonValue | bytes:
    parts = [block.get("resource", block) for block in reply.get("content", [])]
    binary = [part.get("data") or part["blob"] for part in parts if part.get("data") or part.get("blob")]
    text = "\n".join(
        part.get("text", part.get("uri", "")) for part in parts if "data" not in part and "blob" not in part
    )
    if reply.get("isError"):
        raise PlanloopError("tool_error", f"{name}: {hide(text)[:2000] or 'it failed, and gave no cause'}")
    if len(parts) == len(binary) == 1:
        return b64decode(binary[0])
    if binary:
        step.warn(f"{name} also returned {len(binary)} images, sounds or files, which its result leaves out")
    structured: JsonValue = reply.get("structuredContent", text)
    # The SDKs wrap what is no object in this way.
    return structured["result"] if isinstance(structured, dict) and list(structured) == ["result"] else structured
