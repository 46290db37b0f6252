"""How a tool is shown to a model, in one line."""

import re
from typing import Any

from planloop_contracts.tools import ToolSpec

_TELLING = re.compile(r"e\.g|example|format|such as|default|'|\b(?:in|as|per) (?!the\b|a\b)|percent|decimal|\(", re.I)


def signature(tool: ToolSpec) -> str:
    """An argument's description is shown only where it tells how to spell the value."""
    required = tool.parameters.get("required", [])
    arguments = []
    for name, schema in tool.arguments.items():
        about = " ".join(str(schema.get("description", "")).split()).rstrip(".")
        hint = f" [{about[-90:]}]" if _TELLING.search(about) and "enum" not in schema else ""
        arguments.append(f"{name}{'?' * (name not in required)}: {_type(schema)}{hint}")
    return f"{tool.name}({', '.join(arguments)}): {' '.join(tool.description.split())[:200]}"


def _type(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return "|".join(map(str, schema["enum"][:8]))
    if choices := [choice for choice in schema.get("anyOf", []) if choice.get("type") != "null"]:
        return "|".join(map(_type, choices))
    if isinstance(items := schema.get("items"), dict):
        return f"list of {_type(items)}"
    return f"{{{', '.join(schema['properties'])}}}" if schema.get("properties") else str(schema.get("type", "value"))
