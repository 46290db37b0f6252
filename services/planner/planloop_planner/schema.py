"""The JSON Schema of a plan, narrowed to the tools and files that exist."""

import json
import re
from typing import Any

from planloop_contracts.tools import ToolSpec
from planloop_planner.draft import ANY_ENGINE
from planloop_planner.situation import TAUGHT, Situation
from planloop_planner.wording import CHART_SUFFIXES
from planloop_workspace.editing.model import CLEANING_ACTIONS

Schema = dict[str, Any]
_MAX_STEPS = 12
_MAX_JOINED_TABLES = 4
_MAX_ACTIONS = 8
_REFERENCE = {"type": "string", "pattern": r"^\{\{[A-Za-z0-9_.-]+\}\}$"}


def plan_schema(situation: Situation, fewest_steps: int = 1) -> Schema:
    definitions: Schema = {}
    steps = []
    for tool in situation.offered:
        own = json.loads(json.dumps(tool.parameters).replace('"#/$defs/', f'"#/$defs/{tool.name}-'))
        definitions |= {f"{tool.name}-{name}": schema for name, schema in own.get("$defs", {}).items()}
        required = own.get("required", [])
        arguments = {
            name: _narrowed(tool, name, situation) or _or_reference(schema)
            for name, schema in own.get("properties", {}).items()
            if name in required or name == "kind" or tool.name not in TAUGHT
        }
        identifier = {"type": "string", "pattern": "^[a-z][a-z0-9_]{0,23}$"}
        fields = {"id": identifier, "tool": {"enum": [tool.name]}, "args": _object(arguments, required)}
        pin = {"engine": {"enum": [*situation.engines, ANY_ENGINE]}} if situation.engines and tool.uses_model else {}
        steps.append(_object(fields | pin))
    most = _most_steps(situation)
    sizes = {"minItems": min(fewest_steps, most), "maxItems": most}
    schema = _object({"steps": {"type": "array", "items": {"anyOf": steps}, **sizes}})
    return schema | ({"$defs": definitions} if definitions else {})


def _most_steps(situation: Situation) -> int:
    """On tables, a model may go on adding queries for as long as it is let."""
    survey, wording = situation.survey, situation.wording
    if survey.texts or not survey.tables or any(tool.name not in TAUGHT for tool in situation.offered):
        return _MAX_STEPS
    parts = len(re.findall(r"[.?!;]\s|\n|\b(?:and|then)\b", situation.goal, re.I))
    return min(_MAX_STEPS, 3 + parts + len(wording.named) + len(wording.targets))


def _narrowed(tool: ToolSpec, argument: str, situation: Situation) -> Schema | None:
    tables = [table.path for table in situation.survey.tables]
    files = [
        entry.path for entry in (*situation.survey.texts, *situation.survey.tables) if entry.path in situation.files
    ]
    lists = [table for table in situation.survey.tables if table.path in situation.files]
    lists = [table for table in lists if table.path in situation.wording.named] or lists
    pictures = [path for path in situation.wording.targets if path.lower().endswith(CHART_SUFFIXES)]
    others = [path for path in situation.wording.targets if path not in pictures]
    match tool.name, argument:
        case "query_table", "path" if tables:
            return {"type": "array", "items": {"enum": tables}, "minItems": 1, "maxItems": _MAX_JOINED_TABLES}
        case "sql", "path" if tables:
            return {"enum": tables}
        case ("read_file", "path") | ("compare_files", "first" | "second") if files:
            return {"enum": files}
        case "edit_file", "path" if situation.wording.named:
            return {"enum": situation.wording.named}
        case "clean_list", "path" if lists:
            return {"enum": [table.path for table in lists]}
        case "clean_list", "actions" if lists:
            columns = ["", *dict.fromkeys(column for table in lists for column in table.columns or ())]
            actions = [f"{verb} {column}".strip() for verb in CLEANING_ACTIONS for column in columns]
            return {"type": "array", "items": {"enum": actions}, "maxItems": _MAX_ACTIONS}
        case "draw_chart", "path":
            return {"enum": pictures} if pictures else {"type": "string", "pattern": r"^[a-z_]{1,30}\.png$"}
        case "write_file" | "save_table", "path" if others and situation.request.reason != "failed":
            return {"enum": others}
        case "save_table" | "draw_chart", "table":
            return _REFERENCE
    return None


def _or_reference(schema: Schema) -> Schema:
    is_free_text = schema.get("type") == "string" and not {"enum", "pattern", "format"} & schema.keys()
    return schema if is_free_text else {"anyOf": [schema, _REFERENCE]}


def _object(properties: Schema, required: list[str] | None = None) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties) if required is None else required,
        "additionalProperties": False,
    }
