"""How a tool is shown to a model, in one line."""

from typing import Any

from planloop_contracts.tools import ToolSpec

_TERSE_DESCRIPTION, _TERSE_HINT, _TERSE_CHOICES = 200, 90, 8
_LONGEST = 2000


def signature(tool: ToolSpec, terse: bool = True) -> str:
    """Terse, it cuts long descriptions, and leaves out the types of a standing tool's text arguments."""
    required, is_bare = tool.parameters.get("required", []), terse and tool.guide.listing == "standing"
    arguments = []
    for name, schema in tool.arguments.items():
        about = " ".join(str(schema.get("description", "")).split()).rstrip(".")
        hint = f" [{about[-_TERSE_HINT if terse else -_LONGEST :]}]" if about and "enum" not in schema else ""
        kind = _type(schema, tool.parameters.get("$defs", {}), _TERSE_CHOICES if terse else _LONGEST)
        typed = "" if is_bare and "string" in kind else f": {kind}{hint}"
        arguments.append(f"{name}{'?' * (name not in required)}{typed}")
    description = " ".join(tool.description.split())[: _TERSE_DESCRIPTION if terse else _LONGEST]
    return f"{tool.name}({', '.join(arguments)}): {description}"


def _type(schema: dict[str, Any], definitions: dict[str, Any], most: int) -> str:
    if isinstance(name := schema.get("$ref"), str):
        return _type(definitions.get(name.rpartition("/")[2], {}), {}, most)
    if "enum" in schema:
        return "|".join(map(str, schema["enum"][:most]))
    if choices := [choice for choice in schema.get("anyOf", []) if choice.get("type") != "null"]:
        return "|".join(_type(choice, definitions, most) for choice in choices)
    if isinstance(items := schema.get("items"), dict):
        return f"list of {_type(items, definitions, most)}"
    return f"{{{', '.join(schema['properties'])}}}" if schema.get("properties") else str(schema.get("type", "value"))
