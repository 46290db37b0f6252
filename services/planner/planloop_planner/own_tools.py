"""Tools that the prompt does not teach: which of them fit a goal, and how they are shown."""

import math
import re
from collections import Counter
from typing import Any

from planloop_contracts.tools import ToolSpec
from planloop_planner.wording import key_words

_SHOWN = 5
_SHARE_OF_BEST_FIT = 0.3
_TELLING = re.compile(r"e\.g|example|format|such as|default|'|\b(?:in|as|per) (?!the\b|a\b)|percent|decimal|\(", re.I)


def fitting(tools: list[ToolSpec], goal: str) -> list[ToolSpec]:
    """All of a few. Of many, those that share rare words with the goal, in their names above all."""
    if len(tools) <= _SHOWN:
        return tools
    wanted = key_words(goal)
    words = {t.name: key_words(f"{_spaced(t.name)} {t.description} {' '.join(_properties(t))}") for t in tools}
    counts = Counter(word for held in words.values() for word in held)

    def fit(tool: ToolSpec) -> float:
        shared = [*(words[tool.name] & wanted), *(key_words(_spaced(tool.name)) & wanted)]
        return sum(math.log(len(tools) / counts[word]) for word in shared) + 100 * (tool.name in goal)

    best = sorted(tools, key=fit, reverse=True)[:_SHOWN]
    enough = _SHARE_OF_BEST_FIT * (fit(best[0]) % 100)
    return [tool for tool in best if fit(tool) > enough]


def is_asked_for(tool: ToolSpec, goal: str) -> bool:
    """Whether the goal has most of the words of its name, or several of its description."""
    wanted, name = key_words(goal), key_words(_spaced(tool.name))
    return 2 * len(name & wanted) > len(name) or len(key_words(tool.description) & wanted) > 2


def signature(tool: ToolSpec) -> str:
    """An argument's description is shown only where it tells how to spell the value."""
    required = tool.parameters.get("required", [])
    arguments = []
    for name, schema in _properties(tool).items():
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


def _properties(tool: ToolSpec) -> dict[str, Any]:
    return {name: schema for name, schema in tool.parameters.get("properties", {}).items() if isinstance(schema, dict)}


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
