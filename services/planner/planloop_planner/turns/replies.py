"""The forms that the model's reply can take, their JSON Schema, and how a reply is read."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from pydantic import JsonValue

from planloop_contracts.aids import Aid
from planloop_contracts.base import PlanloopError
from planloop_contracts.plan import Step
from planloop_contracts.references import text_of
from planloop_contracts.task import Deliverable
from planloop_contracts.tools import ToolSpec
from planloop_planner.job import PlanJob
from planloop_planner.turns.steps import GOAL, read_steps, result_of
from planloop_runtime.inference.client import Reply
from planloop_runtime.inference.parse import json_in

Schema = dict[str, Any]
Form = Literal["steps", "answer", "not_in_files", "question", "cannot", "tools", "more"]
"""Each is the key that a reply of that form has. `tools` asks to see more tools, and `more` for another turn."""
ENDINGS: tuple[Form, ...] = ("answer", "not_in_files", "question", "cannot")
_KINDS = get_args(Deliverable.model_fields["kind"].annotation)
_MOST_DELIVERABLES = 8
_TEXT = {"type": "string", "minLength": 1}
_REFERENCE = {"type": "string", "pattern": r"^\{\{[A-Za-z0-9_.-]+\}\}$"}


@dataclass(frozen=True)
class Turn:
    form: Form
    text: str = ""
    steps: list[Step] = field(default_factory=list)
    wanted: list[Deliverable] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """The doubts that it stands in spite of."""


def object_of(required: Collection[str] | None = None, /, **properties: Schema) -> Schema:
    """All its properties are required, unless some are named."""
    required = list(properties if required is None else required)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _listing(kinds: Collection[str], fewest: int, most: int) -> Schema:
    items = {"anyOf": [object_of(**{kind: _TEXT | {"maxLength": 120}}) for kind in kinds]}
    return {"type": "array", "items": items, "minItems": fewest, "maxItems": most}


WANTED = _listing(_KINDS, 1, _MOST_DELIVERABLES)


def text_form(form: Form) -> Schema:
    return object_of(**{str(form): _TEXT})


def turn_schema(
    forms: Collection[Form],
    tools: Sequence[ToolSpec],
    first: Sequence[ToolSpec],
    engines: Sequence[str],
    sizes: range,
    aids: Collection[Aid],
) -> Schema:
    """`first` are the tools that the steps may begin with, and `sizes` bounds their number."""
    choices: list[Schema] = []
    definitions: Schema = {}
    if "steps" in forms:
        definitions["step"] = {"anyOf": [_step_schema(tool, engines, definitions) for tool in tools]}
        steps = {"type": "array", "items": {"$ref": "#/$defs/step"}, "minItems": sizes[0], "maxItems": sizes[-1]}
        if len(first) < len(tools):
            steps["prefixItems"] = [{"anyOf": [_step_schema(tool, engines, definitions) for tool in first]}]
        if "checklist" not in aids:
            choices.append(object_of(steps=steps))
        elif "whole_goal" not in aids:
            choices.append(object_of(wanted=WANTED, steps=steps))
        else:
            # A tool that only answers can do nothing with a request for a change.
            changers = [tool for tool in first if tool.effects != "none" or not tool.uses_model]
            for kind, fitting in (("tell", first), ("change", changers or first)):
                ways = _ways_to_one_thing(fitting, steps, engines, definitions)
                choices.append(object_of(wanted=_listing((kind,), 1, 1), steps={"anyOf": ways}))
            others = [_listing(("make",), 1, 1), _listing(_KINDS, 2, _MOST_DELIVERABLES)]
            choices.append(object_of(wanted={"anyOf": others}, steps=steps))
    if "answer" in forms:
        choices.append(object_of(["answer"], answer=_TEXT, left={"type": "array", "items": _TEXT}))
    choices += [text_form(form) for form in get_args(Form) if form in forms and form not in ("steps", "answer")]
    return {"type": "object", "anyOf": choices} | ({"$defs": definitions} if definitions else {})


def _ways_to_one_thing(
    tools: Sequence[ToolSpec], steps: Schema, engines: Sequence[str], definitions: Schema
) -> list[Schema]:
    """A tool that takes a request gets the whole goal, and then no other step has anything to do."""
    whole = [_step_schema(_taking_the_goal(tool), engines, definitions) for tool in tools if tool.guide.request]
    others = [_step_schema(tool, engines, definitions) for tool in tools if not tool.guide.request]
    ways = [{"type": "array", "items": {"anyOf": whole}, "minItems": 1, "maxItems": 1}] if whole else []
    return ways + ([steps | {"prefixItems": [{"anyOf": others}]}] if others else [])


def _taking_the_goal(tool: ToolSpec) -> ToolSpec:
    name = tool.guide.request or ""
    required = list(dict.fromkeys([*tool.parameters.get("required", []), name]))
    changes = {"properties": tool.arguments | {name: {"const": result_of(GOAL)}}, "required": required}
    return tool.model_copy(update={"parameters": tool.parameters | changes})


def _step_schema(tool: ToolSpec, engines: Sequence[str], definitions: Schema) -> Schema:
    own = json.loads(json.dumps(tool.parameters).replace('"#/$defs/', f'"#/$defs/{tool.name}-'))
    definitions |= {f"{tool.name}-{name}": schema for name, schema in own.get("$defs", {}).items()}
    arguments = {name: _or_reference(schema) for name, schema in own.get("properties", {}).items()}
    fields: dict[str, Schema] = {
        "id": {"type": "string", "pattern": "^[a-z][a-z0-9_]{0,23}$"},
        "tool": {"enum": [tool.name]},
        "args": object_of(own.get("required", []), **arguments),
    }
    optional = {"title": _TEXT} if tool.sandboxed else {}
    pin = {"engine": {"enum": list(engines)}} if engines and tool.uses_model else {}
    return object_of(fields, **fields, **optional, **pin)


def _or_reference(schema: Schema) -> Schema:
    """Titles and descriptions go: the prompt has them."""
    if not isinstance(schema, dict):
        return schema
    bare = {key: value for key, value in schema.items() if key not in ("title", "description", "default")}
    is_free_text = bare.get("type") == "string" and not {"enum", "pattern", "format"} & bare.keys()
    return bare if is_free_text or "const" in bare else {"anyOf": [bare, _REFERENCE]}


def read_turn(reply: Reply, forms: Collection[Form], job: PlanJob) -> Turn:
    """A server may ignore the schema, so this refuses what is of no allowed form."""
    if reply.truncated:
        raise PlanloopError("bad_output", "it was cut off at the token limit; write less")
    written = json_in(reply.text, {"type": "object"})
    assert isinstance(written, dict)
    form = next((each for each in get_args(Form) if written.get(each)), None)
    if form is None or form not in forms:
        allowed = ", ".join(each for each in get_args(Form) if each in forms)
        raise PlanloopError("bad_output", f"it must have one of the keys {allowed}")
    if form == "steps":
        return Turn(form, steps=read_steps(written["steps"], job), wanted=deliverables_in(written.get("wanted")))
    if not (text := text_of(written[form]).strip()):
        raise PlanloopError("bad_output", f"its {form} is blank")
    left = written.get("left") or []
    return Turn(form, text, left=[text_of(part) for part in (left if isinstance(left, list) else [left]) if part])


def deliverables_in(listed: JsonValue) -> list[Deliverable]:
    items = [item for item in listed if isinstance(item, dict)] if isinstance(listed, list) else []
    found = (Deliverable(kind=kind, what=text_of(item[kind])) for item in items for kind in _KINDS if item.get(kind))
    return list(dict.fromkeys(found))
